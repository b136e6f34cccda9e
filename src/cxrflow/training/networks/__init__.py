"""The networks that a recipe can name.

Each is a module whose `build` maps grey pixels, from 0 to 255, to features; an ONNX model is converted instead. Names
can be checked without importing Keras.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from cxrflow.errors import CxrflowError
from cxrflow.recipes.schema import Recipe
from cxrflow.training.networks.own import FUNCTION, HUB, code_of

ONNX, CODE = "onnx", "function"  # Modules.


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


def design_of(recipe: Recipe) -> Design:
    network = recipe.network
    if network.name in NETWORKS:
        return NETWORKS[network.name]
    if FUNCTION.fullmatch(network.name):
        return Design(CODE, options={"name": network.name, "code": network.code})
    module = ONNX if network.name.lower().endswith(".onnx") else "hub"
    return Design(module, network.name, options={"mean": network.mean, "std": network.std})


def is_own(recipe: Recipe) -> bool:
    """Whether the recipe brings a network that is not in our table."""
    return recipe.network.name not in NETWORKS


def with_network(recipe: Recipe, **changes: object) -> Recipe:
    return recipe.model_copy(update={"network": recipe.network.model_copy(update=changes)})


def located(recipe: Recipe, beside: Path = Path()) -> Recipe:
    """The recipe, checked, with the whole path of any files that it brings. They are looked for `beside` it first."""
    network, design = recipe.network, design_of(recipe)
    if design.module == CODE:
        recipe = with_network(recipe, code=code_of(network.name, network.code, beside))
    elif is_own(recipe) and not (weights := network.weights or network.name).startswith(HUB):
        places = (folder / Path(weights).expanduser() for folder in (beside, Path()))
        if found := next(filter(Path.exists, places), None):
            recipe = with_network(recipe, weights=str(found.absolute()))
    check_network(recipe)
    return recipe


def check_network(recipe: Recipe) -> None:
    if problem := _problem(recipe):
        raise CxrflowError(f"recipe {recipe.name}: {problem}")


def _problem(recipe: Recipe) -> str | None:
    network, design, weights = recipe.network, design_of(recipe), pretrained_weights(recipe) or ""
    if design.module == ONNX and not Path(weights).is_file():
        return f"there is no file {weights}"
    if design.module == "hub" and not weights.startswith(HUB) and not Path(weights).is_dir():
        return (
            f"there is no network {weights}: give one of {', '.join(NETWORKS)}; {HUB}OWNER/NAME; a folder of weights; "
            "package.module:function; or an .onnx file"
        )
    if (network.weights or network.tune) and not design.weights:
        return f"{network.name} is not pretrained, and takes no weights or tune"
    if network.tune and design.module == ONNX:
        return "an ONNX model cannot be tuned"
    if (network.mean or network.std) and "mean" not in design.options:
        return f"{network.name} scales its own input, and takes no mean or std"
    if network.output and design.module != ONNX:
        return "network.output is for an ONNX model"
    if recipe.preprocess.size < design.smallest:
        return f"{network.name} needs a preprocess.size of {design.smallest} or more"
    return None


def pretrained_weights(recipe: Recipe) -> str | None:
    return recipe.network.weights or design_of(recipe).weights


def is_frozen(recipe: Recipe) -> bool:
    return bool(pretrained_weights(recipe)) and not recipe.network.tune
