"""A logistic-regression head on frozen features."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.preprocessing import StandardScaler

from cxrflow.training.batches import Examples

STRENGTHS = (0.0003, 0.001, 0.003, 0.01, 0.03, 0.1)  # scikit-learn's C.

Floats = NDArray[np.float32]


def fit_head(features: Sequence[Floats], train: Examples, validation: Examples, multi_label: bool) -> Floats:
    """Weights by outputs, with the bias as the last row. The regularisation is chosen on validation data."""
    scaler = StandardScaler().fit(features[0])
    inputs = [scaler.transform(values) for values in features]
    splits = train, validation
    if multi_label:
        tasks = [[split.targets[:, at] for split in splits] for at in range(train.targets.shape[1])]
    elif train.targets.shape[1] == 2:
        tasks = [[split.targets[:, 0] for split in splits]]
    else:
        tasks = [[split.targets.argmax(axis=1) for split in splits]]

    def known(at: int, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        recorded = ~np.isnan(truth)
        return inputs[at][recorded], truth[recorded], _balance(truth[recorded], np.array(splits[at].sources)[recorded])

    def attempt(strength: float) -> tuple[float, np.ndarray]:
        loss, columns = 0.0, []
        for learn, check in tasks:
            model = LogisticRegression(C=strength, max_iter=500).fit(*known(0, learn))
            values, truth, weights = known(1, check)
            if len(truth):
                loss += log_loss(truth, model.predict_proba(values), sample_weight=weights, labels=model.classes_)
            slopes = model.coef_ / scaler.scale_
            columns.append(np.vstack([slopes.T, model.intercept_ - slopes @ scaler.mean_]))
        return loss, np.hstack(columns)

    return np.asarray(min(map(attempt, STRENGTHS), key=lambda tried: tried[0])[1], np.float32)


def _balance(truth: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """Every class weighs the same. Within a class a source weighs the square root of its size, so that a large
    one cannot drown a small one, nor a handful of images stand for a hospital.
    """
    weights = np.zeros(len(truth))
    for value in np.unique(truth):
        _, source, sizes = np.unique(sources[truth == value], return_inverse=True, return_counts=True)
        weights[truth == value] = sizes[source] ** -0.5 / np.sqrt(sizes).sum()
    return weights * len(truth) / (weights.sum() or 1)
