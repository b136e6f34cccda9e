"""The networks that a recipe can name.

Each is a module with `build(size)`, which maps grey pixels from 0 to 255 to features. Names can be checked
without importing Keras.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from cxrflow.errors import CxrflowError
from cxrflow.recipes.schema import Recipe

if TYPE_CHECKING:
    import keras

NETWORKS = {"cnn9": "cnn9"}


def check_network(recipe: Recipe) -> None:
    if recipe.network.name not in NETWORKS:
        raise CxrflowError(
            f"recipe {recipe.name}: there is no network {recipe.network.name} (there is {', '.join(NETWORKS)})"
        )


def build_classifier(recipe: Recipe) -> "keras.Model":
    """Pixels to logits: one for two exclusive classes, otherwise one for each class."""
    import keras

    features = import_module(f"{__name__}.{NETWORKS[recipe.network.name]}").build(recipe.preprocess.size)
    outputs = 1 if len(recipe.classes) == 2 and not recipe.multi_label else len(recipe.classes)
    logits = keras.layers.Dense(outputs, dtype="float32", name="logits")(features.output)
    return keras.Model(features.input, logits, name=features.name)
