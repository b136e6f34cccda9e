"""Resampling by patient group. Images of one patient are not independent, so they are drawn together."""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array

from cxrflow.inference.calibration import Flags, Floats

DRAWS = 1000
# Over 20,000 groups there are fewer draws, down to a fifth. The intervals are narrow by then, and each draw is dear.
_MOST_COUNTS = 20_000 * DRAWS
MIN_GROUPS = 10  # With fewer patient groups than this, a class or slice is too small to judge.


@lru_cache(maxsize=2)
def _counts(groups: int, draws: int) -> NDArray[np.float32]:
    random = np.random.default_rng(0)
    counts = np.ones((1 + draws, groups), np.float32)
    for row in counts[1:] if groups else ():
        row[:] = np.bincount(random.integers(groups, size=groups), minlength=groups)
    return counts


class Resamples:
    """A statistic over these is an array: first for the sample itself, then for each draw.

    The draws are seeded, so two models scored on the same images are paired.
    """

    def __init__(self, groups: ArrayLike, draws: int = DRAWS) -> None:
        names, self.group = np.unique(np.asarray(groups), return_inverse=True)
        self.counts = _counts(len(names), min(draws, max(DRAWS // 5, _MOST_COUNTS // max(len(names), 1))))
        images = np.arange(len(self.group))
        self._members = csr_array((np.ones(len(images), np.float32), (self.group, images)), (len(names), len(images)))

    def total(self, values: NDArray[np.floating] | Flags) -> Floats:
        """Sum each column of `values`, which has a row for each image."""
        return np.asarray(self.counts @ (self._members @ values.astype(np.float32)), float)

    def share(self, part: Flags, whole: Flags) -> Floats:
        return ratio(self.total(part & whole), self.total(whole))

    def groups_with(self, marked: Flags) -> NDArray[np.int64]:
        return np.asarray((self._members @ marked.astype(np.float32) > 0).sum(axis=0))


def ratio(above: Floats, below: Floats) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(above / below)
