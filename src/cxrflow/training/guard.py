"""The input guard of a bundle. It is trained again only when the data has changed enough to matter to it."""

from pathlib import Path

from cxrflow.data import reasons
from cxrflow.data.cache.store import Store
from cxrflow.data.manifest import Fold
from cxrflow.files import read_json, write_json
from cxrflow.inference.bundle import GUARD, copy_network
from cxrflow.inference.guard import Guard
from cxrflow.recipes.schema import Recipe
from cxrflow.training.cache import kept_while_alike, key_of

MAX_IMAGES = 20_000
MUST_ACCEPT = 0.98  # Of the new frontal images, for a guard to be reused.


def place_guard(recipe: Recipe, fold: Fold, thumbnails: Store, bundle: Path, cache: Path) -> int:
    """Returns the number of real negatives that it learned from."""
    if not recipe.guard.steps:
        return 0
    negatives = fold.wrong_kind()
    frontal, wrong = list(fold.used("train")["hash"]), list(negatives.loc[~negatives["held_out"], "hash"])

    def train(folder: Path) -> None:
        from cxrflow.training.export import export
        from cxrflow.training.guard_network import fit_guard

        images = thumbnails.read(frontal[:MAX_IMAGES]), thumbnails.read(wrong[:MAX_IMAGES])
        export(fit_guard(*images, recipe.guard.steps, recipe.train.seed), folder / GUARD)
        write_json(folder / "negatives.json", len(images[1]))

    def suits(folder: Path, new: set[str]) -> bool:
        guard = Guard(folder / GUARD)
        accepted = [guard.accepts(thumbnails.one(image)) for image in new.intersection(frontal)]
        return sum(accepted) >= MUST_ACCEPT * len(accepted)

    code = ["guard_network.py", "negatives.py", "export.py", "../inference/guard.py"]
    key = key_of(recipe.guard, recipe.train.seed, len(wrong).bit_length(), code=code)
    # Every copy counts, so that a new one taking an old one's place in training is not a removal.
    rows = fold.rows
    copies = rows.loc[rows["group"].isin(fold.used("train")["group"]) & rows["left_out"].eq(reasons.DUPLICATE), "hash"]
    folder = kept_while_alike(cache / "guards" / key, [*frontal, *copies, *wrong], train, suits)
    copy_network(folder / GUARD, bundle)
    return int(read_json(folder / "negatives.json"))
