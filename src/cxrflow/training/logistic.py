"""Logistic regression that holds one block of features at a time, and fits every finding in the same pass.

The objective and its strengths are those of scikit-learn, which needs the whole matrix in memory.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile
from typing import IO

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

from cxrflow.data.cache.features import blocks_of
from cxrflow.inference.calibration import Floats

STRENGTHS = (0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3)  # scikit-learn's C.
NEVER = -10.0  # The logit of a class that has no training image.
IN_MEMORY = 2**28  # Bytes. A larger matrix goes to a temporary file.


@dataclass(frozen=True)
class Spooled:
    """A matrix that is read again for every step of the optimiser."""

    file: IO[bytes]
    count: int
    width: int

    def __iter__(self) -> Iterator[tuple[slice, Floats]]:
        self.file.seek(0)
        for rows in blocks_of(self.count):
            data = self.file.read(4 * self.width * (rows.stop - rows.start))
            yield rows, np.frombuffer(data, np.float32).reshape(-1, self.width)


@contextmanager
def spooled(blocks: Iterator[Floats], count: int, width: int) -> Iterator[Spooled]:
    with SpooledTemporaryFile(IN_MEMORY) as file:
        for block in blocks:
            file.write(block.astype(np.float32).tobytes())
        yield Spooled(file, count, width)


@dataclass(frozen=True)
class Task:
    features: Spooled
    targets: Floats
    weights: Floats  # Of each target.


def fit_logistic(train: Task, validation: Task, multi_label: bool) -> Floats:
    """A layer with an output for each class."""
    yes, no = (((train.targets == side) & (train.weights > 0)).any(axis=0) for side in (1, 0))
    layer = np.zeros((train.features.width + 1, len(yes)))
    layer[-1] = np.where(yes, -NEVER if multi_label else 0, NEVER)
    learned = np.flatnonzero(yes & no if multi_label else yes)
    if multi_label and len(learned):
        layer[:, learned] = _regularised(*(_Loss.of(task, learned, learned) for task in (train, validation)))
    elif len(learned) > 1:
        outputs = learned[1:] if len(learned) == 2 else learned  # Of two classes, the second's log-odds say it all.
        layer[:, outputs] = _regularised(*(_Loss.of(task, outputs, learned, True) for task in (train, validation)))
    return layer


@dataclass(frozen=True)
class _Loss:
    features: Spooled
    targets: Floats
    weights: Floats  # Each column adds up to one. Exclusive classes share a single column.
    softmax: bool

    @classmethod
    def of(cls, task: Task, outputs: np.ndarray, classes: np.ndarray, exclusive: bool = False) -> "_Loss":
        weights = task.weights[:, classes].astype(float)
        weights = weights.sum(axis=1, keepdims=True) if exclusive else weights
        totals = weights.sum(axis=0)
        targets = np.nan_to_num(task.targets[:, outputs])
        return cls(task.features, targets, weights / np.where(totals, totals, 1), exclusive and len(outputs) > 1)

    def __call__(self, layer: Floats) -> tuple[float, Floats]:
        """The mean cross-entropy, and its gradient."""
        loss, gradient, kernel = 0.0, np.zeros(layer.shape), layer[:-1].astype(np.float32)
        for rows, features in self.features:
            logits, targets, weights = features @ kernel + layer[-1], self.targets[rows], self.weights[rows]
            if self.softmax:
                logs = log_softmax(logits, axis=1)
                losses, probabilities = -targets * logs, np.exp(logs)
            else:
                losses, probabilities = np.logaddexp(0, logits) - targets * logits, expit(logits)
            errors = weights * (probabilities - targets)
            loss += (weights * losses).sum()
            gradient[:-1] += (errors.T.astype(np.float32) @ features).T
            gradient[-1] += errors.sum(axis=0)
        return loss, gradient


def _regularised(train: _Loss, validation: _Loss) -> Floats:
    """The regularisation is relaxed for as long as that lowers the loss on validation data."""
    best, lowest = np.zeros((train.features.width + 1, train.targets.shape[1])), np.inf
    images = (train.weights > 0).sum(axis=0)

    def objective(values: Floats, strength: float) -> tuple[float, Floats]:
        layer = values.reshape(best.shape)
        (loss, gradient), decay = train(layer), layer[:-1] / (strength * images)
        gradient[:-1] += decay
        return loss + (decay * layer[:-1]).sum() / 2, gradient.ravel()

    options = {"maxiter": 500, "gtol": 1e-4, "ftol": 1e-9}
    for strength in STRENGTHS:
        layer = minimize(objective, best.ravel(), (strength,), "L-BFGS-B", True, options=options).x.reshape(best.shape)
        if (loss := validation(layer)[0]) > lowest:
            break
        best, lowest = layer, loss
    return best
