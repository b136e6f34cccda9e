"""Before evaluate: put each new held-out image through the bundle's network, as it is and without its lungs."""

from pathlib import Path

from cxrflow.data.cache.features import Features
from cxrflow.data.cache.pixels import pixel_store
from cxrflow.data.cache.store import Store
from cxrflow.data.manifest import EXTERNAL, Fold
from cxrflow.evaluation.probes import BLANKED, without_lungs
from cxrflow.home import Home
from cxrflow.inference.predictor import Predictor
from cxrflow.recipes.schema import Recipe
from cxrflow.steps.preprocess import pixels_of
from cxrflow.steps.shards import Work
from cxrflow.training.bundle import BUNDLE
from cxrflow.training.passes import Pass


def plan(home: Home, recipe: Recipe, checked: Path, model: Path) -> Work:
    rows = Fold.read(checked).used("test", EXTERNAL)
    real, passes = rows[~rows["stand_in"]], _passes(home, recipe, model, pixel_store(home.cache, recipe.preprocess))
    return Work(
        {name: each.features.missing((rows if name == "served" else real)["hash"]) for name, each in passes.items()}
    )


def work(home: Home, recipe: Recipe, share: Work, model: Path) -> None:
    for name, each in _passes(home, recipe, model, pixels_of(home, recipe, share.hashes)).items():
        each.add(share.images.get(name, []))  # The plan's processor may have had no lower precision.


def _passes(home: Home, recipe: Recipe, model: Path, pixels: Store) -> dict[str, Pass]:
    steps, predictor = recipe.preprocess, Predictor(model / BUNDLE)
    network = predictor.scorer.network
    blanked = Features(network, steps, home.cache, BLANKED)
    passes = {
        "served": Pass(Features(network, steps, home.cache), pixels.one, "scoring"),
        "blanked": Pass(blanked, without_lungs(pixels, steps), "scoring without the lungs"),
    }
    if predictor.precision != "float32":
        exact = Predictor(model / BUNDLE, exact=True).scorer.network
        passes["exact"] = Pass(Features(exact, steps, home.cache), pixels.one, "scoring in float32")
    return passes
