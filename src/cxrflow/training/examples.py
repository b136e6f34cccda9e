"""The images of one split, read from the pixel store as they are needed, with their targets and weights."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cxrflow.data.cache.store import Store
from cxrflow.data.manifest import Fold

FEW = 5  # The images of a class smaller than this weigh no more than if it had this many.


@dataclass(frozen=True)
class Examples:
    store: Store
    hashes: Sequence[str]
    targets: NDArray[np.float32]
    weights: NDArray[np.float32]  # Of each target, in a network's loss.
    strata: Sequence[str]  # Each image's source and view.

    @classmethod
    def of(cls, fold: Fold, split: str, store: Store) -> "Examples":
        rows = fold.used(split)
        targets, strata = fold.targets(rows), list(rows["source"] + " " + rows["view"].fillna(""))
        return cls(store, list(rows["hash"]), targets, balancing_weights(targets, fold.header.multi_label), strata)


def balancing_weights(targets: NDArray[np.float32], multi_label: bool) -> NDArray[np.float32]:
    """A weight for each target, so that every class counts alike. An unknown target weighs nothing."""
    yes, no = targets == 1, targets == 0
    weights = yes / yes.sum(axis=0).clip(FEW)
    if multi_label:
        weights += no / no.sum(axis=0).clip(FEW)
    return np.asarray(weights * len(targets) / weights.sum(), np.float32)
