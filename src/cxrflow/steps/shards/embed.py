"""Before train: put each new training and validation image through a frozen network."""

from pathlib import Path

from cxrflow import progress
from cxrflow.data.cache.sharing import bring
from cxrflow.data.cache.store import Store
from cxrflow.data.manifest import Fold
from cxrflow.home import Home
from cxrflow.inference.bundle import NETWORK, Precision
from cxrflow.inference.runtime import CompiledNetwork
from cxrflow.recipes.schema import Recipe
from cxrflow.steps.preprocess import pixels_of
from cxrflow.steps.shards import Work
from cxrflow.training.cache import is_whole
from cxrflow.training.embedding import embedder_for
from cxrflow.training.networks import is_frozen, with_network
from cxrflow.training.passes import Pass, training_pass

_PRECISIONS: tuple[Precision, ...] = ("float32", "bfloat16", "int8")


def plan(home: Home, recipe: Recipe, checked: Path) -> Work:
    """The networks are made here, once, since a feature is cached under the very bytes of its network."""
    if not is_frozen(recipe):
        return Work({})
    # A shard starts sooner without the libraries of these.
    from cxrflow.steps.validate import Checked
    from cxrflow.training.examples import examples_of
    from cxrflow.training.network import require_hardware, untrained_export
    from cxrflow.training.precision import lower_precisions
    from cxrflow.training.quantizing import quantized_from

    require_hardware(recipe)
    fold, resolved = Fold.read(checked), Checked.read(checked).pin(recipe)
    pixels = pixels_of(home, recipe, list(fold.used()["hash"]))
    train, validation = examples_of(fold, resolved, pixels)
    folder, own_head = untrained_export(resolved, home.cache)
    files: dict[Precision, Path] = {"float32": folder / NETWORK}
    for precision in lower_precisions(resolved, validation)[:1]:  # The next is tried only if that one fails.
        int8 = precision == "int8"
        files[precision] = (
            quantized_from(folder / NETWORK, recipe.preprocess, train, home.cache) if int8 else folder / NETWORK
        )

    about = {precision: file.relative_to(home.cache).as_posix() for precision, file in files.items()}
    images = {}
    for (precision, copy), each in _passes(home, resolved, files, pixels).items():
        fitted = train.hashes if precision != "bfloat16" and not own_head else []  # bfloat16 takes float32's head.
        images[f"{precision} {copy}"] = each.features.missing([*fitted, *(validation.hashes if copy is None else [])])
    return Work(images, about | ({"weights": str(resolved.network.weights)} if resolved != recipe else {}))


def work(home: Home, recipe: Recipe, share: Work) -> None:
    files = {precision: home.cache / share.about[precision] for precision in _PRECISIONS if precision in share.about}
    for folder in {file.parent for file in files.values()}:
        bring(folder.parent, folder.name)
        if not is_whole(folder):
            progress.note("the network is no longer in the cache, so these images are left to train")
            return
    recipe = with_network(recipe, weights=share.about.get("weights", recipe.network.weights))
    for (precision, copy), each in _passes(home, recipe, files, pixels_of(home, recipe, share.hashes)).items():
        each.add(share.images[f"{precision} {copy}"])


def _passes(
    home: Home, recipe: Recipe, files: dict[Precision, Path], pixels: Store
) -> dict[tuple[Precision, int | None], Pass]:
    passes = {}
    for precision, file in files.items():
        network = CompiledNetwork(file, recipe.preprocess.size, precision)
        embedder = embedder_for(recipe) if precision == "float32" else None
        for copy in None, *range(recipe.head.copies if recipe.head else 0):
            passes[precision, copy] = training_pass(recipe, network, pixels, home.cache, embedder, copy)
    return passes
