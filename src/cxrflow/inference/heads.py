"""A head turns a network's features into logits. It is stored as plain arrays, so it needs no scikit-learn to
answer, and opens under any later release of it.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cxrflow.inference.calibration import Floats

_SMOOTHING = 0.005  # Half a vote of a hundred trees.


@dataclass(frozen=True)
class Layers:
    """Dense layers with ReLU between them. Each is inputs by outputs, with its bias as the last row."""

    weights: tuple[Floats, ...]

    def __call__(self, features: Floats) -> Floats:
        x = np.asarray(features, float)
        for at, layer in enumerate(self.weights):
            x = (x.clip(0) if at else x) @ layer[:-1] + layer[-1]
        # A single output is the first class's log-odds against the second.
        return np.hstack([x, np.zeros_like(x)]) if x.shape[1] == 1 else x


@dataclass(frozen=True)
class Trees:
    """The nodes of all the trees, end to end. A leaf is its own two children."""

    roots: NDArray[np.int64]
    feature: NDArray[np.int64]
    threshold: Floats
    children: NDArray[np.int64]
    value: Floats  # Nodes by classes. The values of the leaves add up.
    votes: NDArray[np.bool_]  # Whether that sum is probabilities, and not logits.

    def __call__(self, features: Floats) -> Floats:
        nodes, images = np.tile(self.roots, (len(features), 1)), np.arange(len(features))[:, None]
        while True:
            below = self.children[nodes, (features[images, self.feature[nodes]] > self.threshold[nodes]).astype(int)]
            if np.array_equal(below, nodes):
                total = self.value[nodes].sum(axis=1)
                return np.asarray(np.log(total + _SMOOTHING) if self.votes else total)
            nodes = below


Head = Layers | Trees


def save_head(head: Head, path: Path) -> None:
    if isinstance(head, Layers):
        np.savez(path, *head.weights)
    else:
        np.savez_compressed(path, **vars(head))


def load_head(path: Path) -> Head:
    with np.load(path) as arrays:
        return Trees(**arrays) if "roots" in arrays else Layers(tuple(arrays.values()))
