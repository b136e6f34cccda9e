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
    weights: str | None = None
    smallest: int = 32  # Pixels a side.


NETWORKS = {
    "cnn9": Design("cnn9"),
    "cnn24": Design("cnn24"),
    "covirnet": Design("covirnet", smallest=75),
    "dinov2-small": Design("dinov2", "hf://facebook/dinov2-small"),
    "densenet121": Design("imagenet", "hf://timm/densenet121.tv_in1k"),
    "densenet201": Design("imagenet", "hf://timm/densenet201.tv_in1k"),
    "mobilenetv2": Design("mobilenetv2", "hf://timm/mobilenetv2_100.ra_in1k"),
    "resnet18": Design("imagenet", "hf://timm/resnet18.a1_in1k"),
    "resnet101": Design("imagenet", "hf://timm/resnet101.tv_in1k"),
    "xception": Design("xception", "hf://keras/xception_41_imagenet", smallest=71),
}


def check_network(recipe: Recipe) -> None:
    network = recipe.network
    if (design := NETWORKS.get(network.name)) is None:
        raise CxrflowError(f"recipe {recipe.name}: there is no network {network.name} (there is {', '.join(NETWORKS)})")
    if (network.weights or network.tune) and not design.weights:
        raise CxrflowError(f"recipe {recipe.name}: {network.name} is not pretrained, and takes no weights or tune")
    if recipe.preprocess.size < design.smallest:
        raise CxrflowError(f"recipe {recipe.name}: {network.name} needs a preprocess.size of {design.smallest} or more")


def pretrained_weights(recipe: Recipe) -> str | None:
    return recipe.network.weights or NETWORKS[recipe.network.name].weights


def is_frozen(recipe: Recipe) -> bool:
    return bool(pretrained_weights(recipe)) and not recipe.network.tune


def build_features(recipe: Recipe) -> "keras.Model":
    build = import_module(f"{__name__}.{NETWORKS[recipe.network.name].module}").build
    if not (weights := pretrained_weights(recipe)):
        return build(recipe.preprocess.size)
    model = build(recipe.preprocess.size, weights)
    model.trainable = False  # Batch normalisation keeps its statistics too.
    kernels = [weight for weight in model.weights if weight.name.endswith("kernel")]
    for kernel in kernels[::-1][: recipe.network.tune]:
        kernel.trainable = True
    return model


def build_classifier(recipe: Recipe) -> "keras.Model":
    """Pixels to logits: one for two exclusive classes, otherwise one for each class."""
    import keras

    features = build_features(recipe)
    outputs = 1 if len(recipe.classes) == 2 and not recipe.multi_label else len(recipe.classes)
    logits = keras.layers.Dense(outputs, dtype="float32", name="logits")(features.output)
    return keras.Model(features.input, logits, name=features.name)
