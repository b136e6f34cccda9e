"""Validate: stop bad data before training, record the splits, and see whether this run has been done before."""

import shutil
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from cxrflow import progress
from cxrflow.data.checks.expectations import Validation, check_fold
from cxrflow.data.contrasts import advice
from cxrflow.data.manifest import Fold
from cxrflow.data.splitting.folds import placements
from cxrflow.data.splitting.record import add_to_record
from cxrflow.errors import CxrflowError
from cxrflow.home import Home
from cxrflow.recipes.schema import Recipe
from cxrflow.registry.bundles import read_index
from cxrflow.registry.champions import record_champion, standing
from cxrflow.registry.faults import as_noted
from cxrflow.registry.pages import update_pages_or_note
from cxrflow.registry.publishing import find_complete
from cxrflow.steps.lineage import fingerprint
from cxrflow.steps.results import report_result
from cxrflow.training.networks import with_network
from cxrflow.training.networks.weights import pinned


class Checked(BaseModel, frozen=True):
    validation: Validation
    weights: str | None = None  # A hub's, as this step pinned them, if it could.
    done_as: int | None  # The version that an equal run registered.

    @classmethod
    def read(cls, folder: Path) -> "Checked":
        return cls.model_validate_json((folder / "validation.json").read_bytes())

    def pin(self, recipe: Recipe) -> Recipe:
        """The recipe, with the weights that this run takes."""
        return pinned(with_network(recipe, weights=self.weights) if self.weights else recipe)

    def write(self, folder: Path) -> None:
        (folder / "validation.json").write_text(self.model_dump_json(indent=2), encoding="utf-8")


def check(home: Home, recipe: Recipe | None, fold: Fold) -> Validation:
    reference, notes = None, []
    if served := next(standing(home, recipe.model).servable, None) if recipe else None:
        try:
            reference = read_index(home, served).reference
        except CxrflowError as error:  # A broken champion must not stop its successor.
            notes.append(f"shift was not measured: {error}")
    validation = check_fold(fold, recipe, reference, served.number if served else None)
    notes += advice(fold, recipe) if recipe and not validation.problems else ()
    return validation.model_copy(update={"notes": validation.notes + notes})


def validate(home: Home, recipe: Recipe, out: Path, manifest: Path) -> str:
    """Later steps read the fold from this step's output, so none can run on data that was not checked."""
    fold = Fold.read(manifest)
    if record_champion(home, recipe.model).champion:
        update_pages_or_note(home, recipe.model, as_noted)
    validation = check(home, recipe, fold)
    for note in validation.notes:
        progress.note(note)
    if validation.problems:
        raise CxrflowError(f"{validation.summary()}; `cxrflow data check` reports in full")
    add_to_record(home.splits, placements(fold))

    weights = key = None
    with suppress(CxrflowError):  # The weights may be in the train image alone. The run then goes on, to find out.
        resolved = pinned(recipe)
        weights, key = resolved.network.weights if resolved != recipe else None, fingerprint(resolved, fold)
    done = find_complete(home, recipe.model, key) if key else None
    shutil.copytree(manifest, out, dirs_exist_ok=True)
    Checked(validation=validation, weights=weights, done_as=done.number if done else None).write(out)
    if done:
        report_result(home, recipe, done, out, registered=False)
        return f"nothing has changed since {done}, so nothing is trained or registered"
    return f"{validation.checked} expectations checked"
