"""The networks that a recipe can name.

Each is a module whose `build` maps grey pixels, from 0 to 255, to features. Names can be checked without
importing Keras.
"""

from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

from cxrflow.errors import CxrflowError
from cxrflow.recipes.schema import Recipe

if TYPE_CHECKING:
    import keras


@dataclass(frozen=True)
class Design:
    module: str
    weights: str | None = None  # With pretrained weights the network is frozen, and only a head is fitted.


NETWORKS = {
    "cnn9": Design("cnn9"),
    "resnet18": Design("pretrained", "hf://timm/resnet18.a1_in1k"),
    "densenet121": Design("pretrained", "hf://timm/densenet121.tv_in1k"),
}


def check_network(recipe: Recipe) -> None:
    network = recipe.network
    if network.name not in NETWORKS:
        raise CxrflowError(f"recipe {recipe.name}: there is no network {network.name} (there is {', '.join(NETWORKS)})")
    if network.weights and not NETWORKS[network.name].weights:
        raise CxrflowError(f"recipe {recipe.name}: {network.name} is trained from scratch, and takes no weights")


def pretrained_weights(recipe: Recipe) -> str | None:
    return recipe.network.weights or NETWORKS[recipe.network.name].weights


def build_features(recipe: Recipe) -> "keras.Model":
    build = import_module(f"{__name__}.{NETWORKS[recipe.network.name].module}").build
    weights = pretrained_weights(recipe)
    return build(recipe.preprocess.size, weights) if weights else build(recipe.preprocess.size)


def build_classifier(recipe: Recipe) -> "keras.Model":
    """Pixels to logits: one for two exclusive classes, otherwise one for each class."""
    import keras

    features = build_features(recipe)
    outputs = 1 if len(recipe.classes) == 2 and not recipe.multi_label else len(recipe.classes)
    logits = keras.layers.Dense(outputs, dtype="float32", name="logits")(features.output)
    return keras.Model(features.input, logits, name=features.name)
