"""A few numbers that describe an image, and how far a batch of them has moved from a reference."""

import cv2
import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel

from cxrflow.imaging.radiograph import Grey

STATISTICS = ("brightness", "contrast", "border", "sharpness")
BLANK_BELOW = 1.0  # Contrast, in grey levels.
SHIFTED = 0.25  # The usual reading of the population stability index: above this, a large shift.


def describe(thumbnail: Grey) -> dict[str, float]:
    mean, deviation = cv2.meanStdDev(thumbnail)
    inner = thumbnail[4:-4, 4:-4]
    border = (cv2.sumElems(thumbnail)[0] - cv2.sumElems(inner)[0]) / (thumbnail.size - inner.size)
    sharpness = cv2.norm(cv2.Laplacian(thumbnail, cv2.CV_16S), cv2.NORM_L1) / thumbnail.size
    return dict(zip(STATISTICS, (mean.item(), deviation.item(), border, sharpness), strict=True))


def is_blank(thumbnail: Grey) -> bool:
    return bool(cv2.meanStdDev(thumbnail)[1].item() < BLANK_BELOW)


class Histogram(BaseModel, frozen=True):
    edges: tuple[float, ...]
    shares: tuple[float, ...]
    count: int

    @classmethod
    def of(cls, values: ArrayLike) -> "Histogram":
        sample = np.asarray(values, float)
        edges = np.unique(np.quantile(sample, [0.2, 0.4, 0.6, 0.8]))
        return cls(edges=edges.tolist(), shares=_shares(sample, edges).tolist(), count=len(sample))

    def shift(self, values: ArrayLike) -> float:
        """The population stability index, less what sampling alone adds to it on average."""
        sample = np.asarray(values, float)
        then, now = np.array(self.shares), _shares(sample, np.array(self.edges))
        by_chance = len(self.edges) * (1 / self.count + 1 / len(sample))
        return max(0.0, float(np.sum((now - then) * np.log(now / then))) - by_chance)


def _shares(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    counts = np.bincount(np.searchsorted(edges, values), minlength=len(edges) + 1) + 0.5
    return np.asarray(counts / counts.sum())
