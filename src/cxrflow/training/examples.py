"""What a model is fitted and validated on: images in the pixel store, with their targets and weights."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cxrflow.data import contrasts
from cxrflow.data.cache.store import Store
from cxrflow.data.manifest import Fold
from cxrflow.evaluation.bootstrap import MIN_GROUPS
from cxrflow.recipes.labels import NORMAL
from cxrflow.recipes.schema import Recipe

FEW = 5  # The images of a class smaller than this weigh no more than if it had this many.

Weights = NDArray[np.float32]  # One for each target. An unknown target weighs nothing.


@dataclass(frozen=True)
class Examples:
    store: Store
    hashes: Sequence[str]
    targets: NDArray[np.float32]
    weights: Weights  # In a network's loss.
    head_weights: Weights
    case_weights: Weights | None = None  # Of each image, for a head that first tells every case from `normal`.


def examples_of(fold: Fold, recipe: Recipe, store: Store) -> tuple[Examples, Examples]:
    """Those to fit on, and those to validate and calibrate on."""

    def overall(rows: pd.DataFrame) -> Examples:
        targets, strata = fold.targets(rows), _source_and_view(rows)
        weights = balancing_weights(targets, recipe.multi_label), head_weights(targets, strata, recipe.multi_label)
        return Examples(store, list(rows["hash"]), targets, *weights)

    train, validation = fold.used("train"), fold.used("validation")
    if not contrasts.fits_on_contrasts(fold, recipe):
        return overall(train), overall(_real_if_enough(validation))
    weights = contrasts.contrast_weights(fold.targets(train), contrasts.strata(train), recipe.multi_label)
    teaches = weights.any(axis=1)
    fitted, weights = train[teaches], weights[teaches] * np.float32(teaches.mean())
    # The model does not see the other training patients, so they too can validate it.
    unseen = pd.concat([validation, train[~train["group"].isin(fitted["group"])]], ignore_index=True)
    checked = _real_if_enough(unseen)
    parts = Examples(store, list(fitted["hash"]), fold.targets(fitted), weights, weights), overall(checked)
    if recipe.multi_label or NORMAL not in recipe.classes or weights.any(axis=0).sum() < 3:
        return parts
    fitted_sides, checked_sides = (_case_or_normal(part.targets, recipe) for part in parts)
    within = contrasts.contrast_weights(fitted_sides, contrasts.strata(fitted), multi_label=False)
    across = head_weights(checked_sides, _source_and_view(checked), multi_label=False)
    if not within.any():
        return parts
    return replace(parts[0], case_weights=within.sum(axis=1)), replace(parts[1], case_weights=across.sum(axis=1))


def _case_or_normal(targets: NDArray[np.float32], recipe: Recipe) -> NDArray[np.float32]:
    normal = targets[:, recipe.classes.index(NORMAL)]
    return np.column_stack([1 - normal, normal])


def _source_and_view(rows: pd.DataFrame) -> np.ndarray:
    return np.asarray(rows["source"] + " " + rows["view"].fillna(""))


def _real_if_enough(rows: pd.DataFrame) -> pd.DataFrame:
    """Stand-ins calibrate a class only where it has too few real cases."""
    groups = rows[~rows["stand_in"]].explode("labels").groupby("labels")["group"].nunique()
    enough = set(groups.index[groups >= MIN_GROUPS])
    return rows[~(rows["stand_in"] & rows["labels"].map(enough.issuperset).astype(bool))]


def balancing_weights(targets: NDArray[np.float32], multi_label: bool) -> Weights:
    """Every class counts alike."""
    yes, no = targets == 1, targets == 0
    weights = yes / yes.sum(axis=0).clip(FEW)
    if multi_label:
        weights += no / no.sum(axis=0).clip(FEW)
    return np.asarray(weights * len(targets) / weights.sum(), np.float32)


def head_weights(targets: NDArray[np.float32], strata: np.ndarray, multi_label: bool) -> Weights:
    """Every class counts alike. Within a class a source's view weighs the square root of its size, so that a large one
    cannot drown a small one, nor a handful of images stand for a hospital.
    """
    weights = np.zeros(targets.shape, np.float32)
    for at, column in enumerate(targets.T):
        for side in (1, 0) if multi_label else (1,):
            _, stratum, sizes = np.unique(strata[column == side], return_inverse=True, return_counts=True)
            weights[column == side, at] = sizes[stratum] ** -0.5 / np.sqrt(sizes).sum()
    return weights
