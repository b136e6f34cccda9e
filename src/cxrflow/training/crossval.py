"""Cross-validation: a bundle for each fold, and the answers of all of them on the patients that they did not see."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import BaseModel

from cxrflow import progress
from cxrflow.data.cache.images import Loader
from cxrflow.data.manifest import Fold
from cxrflow.data.splitting import dealing
from cxrflow.errors import CxrflowError
from cxrflow.evaluation.audit import Audit, audit
from cxrflow.evaluation.bootstrap import MIN_GROUPS, Resamples
from cxrflow.evaluation.judging import rivals_of
from cxrflow.evaluation.metrics import Metrics, Scored, Statistics, measure
from cxrflow.evaluation.scoring import answer, predictions_table
from cxrflow.inference.predictor import Predictor
from cxrflow.recipes.schema import Guard, Recipe
from cxrflow.training.bundle import BUNDLE, train_bundle
from cxrflow.training.networks import with_network


class Figures(BaseModel, frozen=True):
    metrics: Metrics
    audit: Audit


class CrossValidated(BaseModel, frozen=True):
    """It goes to MLflow, so it holds no patient id or file name."""

    pooled: Figures
    folds: dict[str, Figures]


@dataclass(frozen=True)
class _OutOfFold:
    table: pd.DataFrame
    scored: dict[str, Scored]  # The model's answers, and each probe's.


def cross_validate(
    fold: Fold, recipe: Recipe, loader: Loader, folds: int | None, splits: Sequence[str]
) -> tuple[CrossValidated, pd.DataFrame]:
    """The figures, and each image's answer. Only the images of `splits` are read. Without `folds`, each site is one."""
    rows = fold.rows[fold.rows["split"].isin(splits)]
    held = dealing.by_patient(rows, folds) if folds else dealing.by_site(rows, MIN_GROUPS)
    parts = dict(dealing.holding_out(fold, rows, held, recipe.split))
    for name, part in parts.items():
        _require_classes(name, part, recipe)
    images = loader.of_rows(rows, recipe.preprocess)
    # These bundles are never served, so they need neither an input guard nor a lower precision.
    recipe = with_network(recipe, precision="float32").model_copy(update={"guard": Guard(steps=0)})

    found, figures = [], {}
    for name, part in parts.items():
        with tempfile.TemporaryDirectory(dir=loader.cache, prefix=".partial-") as scratch:
            train_bundle(part, recipe, images, Path(scratch), loader.cache, key=b"")
            predictor = Predictor(Path(scratch) / BUNDLE)
            answers = answer(predictor, part, part.used("test").query("not stand_in"), images, loader.cache)
            scored = {"model": answers.scored, **rivals_of(predictor, part, answers, images, loader.cache)}
        found.append(_OutOfFold(predictions_table(answers, predictor).drop(columns="split").assign(fold=name), scored))
        figures[name] = _figures(found[-1], recipe)
        headline = figures[name].metrics.headline(recipe.gate.primary, recipe.multi_label)
        progress.emit("said", text=f"fold {name}: {len(answers.rows):,} images, {headline}")

    pooled = _OutOfFold(
        pd.concat([part.table for part in found], ignore_index=True),
        {name: _stacked([part.scored[name] for part in found]) for name in found[0].scored},
    )
    return CrossValidated(pooled=_figures(pooled, recipe), folds=figures), pooled.table


def _require_classes(name: str, part: Fold, recipe: Recipe) -> None:
    for split in "train", "validation":
        present = (part.targets(part.used(split)) == 1).any(axis=0)
        if present.sum() < (1 if recipe.multi_label else 2):
            absent = ", ".join(np.array(recipe.classes)[~present][:5])
            raise CxrflowError(f"with fold {name} held out, the {split} split has no image of {absent}: add patients")


def _figures(found: _OutOfFold, recipe: Recipe) -> Figures:
    resamples = Resamples(found.table["group"])
    probes = {name: Statistics(scored, resamples) for name, scored in found.scored.items()}
    model = probes.pop("model")
    return Figures(metrics=measure(model, recipe.classes), audit=audit(model, probes, recipe))


def _stacked(parts: Sequence[Scored]) -> Scored:
    return Scored(
        np.vstack([part.targets for part in parts]),
        np.vstack([part.probabilities for part in parts]),
        np.vstack([part.decisions for part in parts]),
        parts[0].multi_label,
    )
