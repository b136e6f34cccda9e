"""From a bundle to one with the same network, head and input guard, calibrated on another hospital's patients."""

import shutil
from itertools import compress
from pathlib import Path

import numpy as np

from cxrflow import progress
from cxrflow.data.cache.images import Images
from cxrflow.data.manifest import Fold
from cxrflow.data.splitting.groups import anchors
from cxrflow.errors import CxrflowError
from cxrflow.evaluation.guard_trials import refusals
from cxrflow.evaluation.scoring import logits_of
from cxrflow.inference import bundle
from cxrflow.inference.calibration import Calibration, Floats, fit_calibration
from cxrflow.inference.predictor import Predictor
from cxrflow.recipes.schema import Recipe
from cxrflow.training.bundle import drift_reference


def recalibrate(
    original: Predictor, fold: Fold, recipe: Recipe, images: Images, folder: Path, cache: Path, key: bytes
) -> int:
    """Calibrate on the fold's `train` split, and write the bundle to `folder`. Returns the number of images."""
    rows = fold.used("train")
    rows = rows[~refusals(original.guard, rows, images.thumbnails)]
    targets = fold.targets(rows)
    _require_cases(targets, recipe)

    def fitted(predictor: Predictor) -> tuple[Calibration, Floats]:
        logits = logits_of(predictor, rows, images.prepared.one, cache, f"scoring in {predictor.precision}")
        calibration = fit_calibration(logits, targets, recipe)
        return calibration, calibration.probabilities(logits)

    shutil.copytree(original.folder, folder)
    if original.precision == "float32":  # A lower precision that this machine cannot run cannot be calibrated on it.
        bundle.keep_only_float32(folder)
    index, (served, probabilities) = bundle.Bundle.read(folder), fitted(original)
    if lost := list(compress(recipe.classes, index.calibration.callable & ~served.callable)):
        progress.note(f"this version never calls {', '.join(lost)}: the source has too few cases to calibrate on")
    changes = {
        "calibration": fitted(Predictor(original.folder, exact=True))[0] if index.fast else served,
        "fast": index.fast and index.fast.model_copy(update={"calibration": served}),
        "labels": index.labels | recipe.labels,
        "reference": drift_reference(rows, probabilities),
        "patient_ids": tuple(sorted({*index.patient_ids, *filter(None, (s.patient_ids for s in recipe.sources))})),
    }
    if index.key_id == bundle.key_id(key):
        seen = np.union1d(np.load(folder / bundle.SEEN), bundle.keyed_hashes(key, anchors(fold.learned_from())))
        np.save(folder / bundle.SEEN, seen)
    index.model_copy(update=changes).write(folder)
    return len(rows)


def _require_cases(targets: Floats, recipe: Recipe) -> None:
    counts, needed = (targets == 1).sum(axis=0), recipe.checks.min_per_class
    at = counts.argmax() if recipe.multi_label else counts.argmin()  # A rare finding is then never called.
    if counts[at] < needed or not counts.any():
        raise CxrflowError(
            f"source {recipe.sources[0].name} has {counts[at]} images of {recipe.classes[at]} to calibrate on, and "
            f"needs {needed or 1}: half of its patients are kept for the test, and those that the model learned from, "
            "or that its input guard refuses, are left out"
        )
