"""Validate: stop bad data before training, and see whether this run has been done before."""

import shutil
from pathlib import Path

from pydantic import BaseModel

from cxrflow import progress
from cxrflow.data.expectations import Validation, check_manifest
from cxrflow.data.manifest import Manifest
from cxrflow.errors import CxrflowError
from cxrflow.recipes.schema import Recipe
from cxrflow.registry.bundles import read_index
from cxrflow.registry.promotion import record_champion
from cxrflow.registry.publishing import is_complete
from cxrflow.registry.versions import find_by_fingerprint
from cxrflow.steps.lineage import fingerprint
from cxrflow.steps.results import report_result
from cxrflow.workspace import Workspace


class Checked(BaseModel, frozen=True):
    validation: Validation
    fingerprint: str
    done_as: int | None  # The version that an equal run registered.

    @classmethod
    def read(cls, folder: Path) -> "Checked":
        return cls.model_validate_json((folder / "validation.json").read_bytes())


def check(workspace: Workspace, recipe: Recipe, manifest: Manifest) -> Validation:
    reference, notes = None, []
    if champion := record_champion(workspace, recipe.model):
        try:
            reference = read_index(workspace, champion).reference
        except CxrflowError as error:  # A broken champion must not stop its successor.
            notes.append(f"shift was not measured: {error}")
    validation = check_manifest(manifest, recipe, reference)
    return validation.model_copy(update={"notes": validation.notes + notes})


def validate(workspace: Workspace, recipe: Recipe, out: Path, manifest: Path) -> str:
    """Later steps read the manifest from this step's output, so none can run on data that was not checked."""
    table = Manifest.read(manifest)
    validation = check(workspace, recipe, table)
    if validation.problems:
        raise CxrflowError(f"{validation.summary()}; `cxrflow data check` reports in full")
    for note in validation.notes:
        progress.note(note)
    key = fingerprint(recipe, table)
    earlier = find_by_fingerprint(workspace, recipe.model, key)
    done = earlier if earlier and is_complete(workspace, earlier) else None
    shutil.copytree(manifest, out, dirs_exist_ok=True)
    checked = Checked(validation=validation, fingerprint=key, done_as=done.number if done else None)
    (out / "validation.json").write_text(checked.model_dump_json(indent=2), encoding="utf-8")
    if done:
        report_result(workspace, recipe, done, out, registered=False)
        return f"nothing has changed since {done}, so nothing is trained or registered"
    return f"{validation.checked} expectations checked"
