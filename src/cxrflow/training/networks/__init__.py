"""The networks that a recipe can name.

Each is a module whose `build` maps grey pixels, from 0 to 255, to features. Names can be checked without
importing Keras.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from cxrflow.errors import CxrflowError
from cxrflow.recipes.schema import Recipe


@dataclass(frozen=True)
class Design:
    module: str
    weights: str | None = None
    smallest: int = 32  # Pixels a side.
    options: Mapping[str, object] = field(default_factory=dict)  # For its module's `build`.


NETWORKS = {
    "cnn9": Design("cnn9"),
    "cnn24": Design("cnn24"),
    "covirnet": Design("covirnet", smallest=75),
    "dinov2-small": Design("dinov2", "hf://facebook/dinov2-small", options={"pooled": (4, 6, 8)}),
    "dinov2-small-12": Design("dinov2", "hf://facebook/dinov2-small", options={"pooled": (4, 6, 8, 10, 12)}),
    "densenet121": Design("imagenet", "hf://timm/densenet121.tv_in1k"),
    "densenet201": Design("imagenet", "hf://timm/densenet201.tv_in1k"),
    "mobilenetv2": Design("mobilenetv2", "hf://timm/mobilenetv2_100.ra_in1k"),
    "resnet18": Design("imagenet", "hf://timm/resnet18.a1_in1k"),
    "resnet101": Design("imagenet", "hf://timm/resnet101.tv_in1k"),
    "xception": Design("xception", "hf://keras/xception_41_imagenet", smallest=71),
    "resnet101-untrained": Design("untrained", options={"architecture": "ResNet101"}),
    "xception-untrained": Design("untrained", smallest=71, options={"architecture": "Xception"}),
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
