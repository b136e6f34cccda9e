"""Calibrate: in place of ingest, validate and train, make a bundle from a version's and a hospital's sample."""

from pathlib import Path

import yaml

from cxrflow import progress
from cxrflow.data.checks.expectations import Validation
from cxrflow.data.manifest import Fold
from cxrflow.data.splitting.dealing import for_calibration
from cxrflow.data.splitting.folds import make_fold
from cxrflow.errors import UsageError
from cxrflow.evaluation.folder import learned_groups_and_copies
from cxrflow.home import Home
from cxrflow.inference.predictor import Predictor
from cxrflow.model_version import Version
from cxrflow.recipes.loading import changed
from cxrflow.recipes.schema import Recipe
from cxrflow.registry.runs import RECIPE, Run
from cxrflow.steps.ingest import read_manifest
from cxrflow.steps.lineage import fingerprint
from cxrflow.steps.preprocess import loader_for
from cxrflow.steps.train import train_in_run
from cxrflow.steps.validate import Checked
from cxrflow.training.bundle import BUNDLE, Training
from cxrflow.training.recalibration import recalibrate

MAY_CHANGE = ("model", "decision", "gate", "checks", "labels", "split.given")


def calibration_recipe(
    home: Home, version: Version, source: str, patient_ids: str | None, changes: list[str]
) -> Recipe:
    """The version's own recipe, on that source alone."""
    for change in changes:
        if (key := change.partition("=")[0].strip()) not in MAY_CHANGE and key.partition(".")[0] not in MAY_CHANGE:
            raise UsageError(f"calibrating keeps the network, so it cannot set {key}, only {', '.join(MAY_CHANGE)}")
    fields = yaml.safe_load(Run(home, version.run_id).read_file(RECIPE))
    whose = {known["name"]: known["patient_ids"] for known in fields["sources"]}
    about = version.tags.get("about", fields["description"])[:1800]
    fields |= {
        "description": f"{about} This is {version}, calibrated for {source}.".strip(),
        "sources": [{"name": source, "patient_ids": patient_ids or whose.get(source)}],
        "public_data": False,
        "split": {},
        "gate": fields["gate"] | {"promote": "never"},  # It suits one hospital, and the champion may serve several.
    }
    return changed(fields, str(version), changes=changes)


def calibrate(home: Home, recipe: Recipe, out: Path, version: Version, original: Predictor, data_version: str) -> str:
    """Writes to `out` what validate, preprocess and train would, for evaluate and register to take."""
    fold, notes = _fold(home, recipe, original, data_version)
    fold.write(out)
    Checked(validation=Validation(checked=0, problems=[], notes=notes), done_as=None).write(out)
    images = loader_for(home, fold).of_fold(fold, recipe.preprocess)
    images.write(out, fold)

    def make(_: Run) -> Training:
        count = recalibrate(original, fold, recipe, images, out / BUNDLE, home.cache, home.hash_key())
        return Training(history=[], facts={}, real_negatives=None, summary=f"{version}, on {count:,} images")

    key, lineage = fingerprint(recipe, fold, version.key), {"calibrated_from": str(version)}
    return train_in_run(home, recipe, fold, out, out, key, lineage, make)


def _fold(home: Home, recipe: Recipe, original: Predictor, data_version: str) -> tuple[Fold, list[str]]:
    fold = make_fold(read_manifest(home, recipe, data_version), recipe)
    learned, used, notes = learned_groups_and_copies(original, fold, home.cache, home.hash_key()), fold.used(), []
    if learned is None:
        notes.append("the model was trained under another hash key, so any overlap with its training data is unknown")
    elif overlap := used["group"].isin(learned).sum():
        notes.append(f"{overlap} images are left out, because the model learned from them or their patient")
    if anonymous := (used["patient"].isna() | used["by_study"]).sum():
        notes.append(f"{anonymous} images have no patient id, so one patient may be both calibrated on and tested")
    for note in notes:
        progress.note(note)
    return for_calibration(fold, learned or (), recipe.split.given), notes
