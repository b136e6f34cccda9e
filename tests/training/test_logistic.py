import sys

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression

from cxrflow.data.cache.features import blocks_of
from cxrflow.training import logistic
from tests.support.commands import ROOT, shell


@pytest.mark.parametrize(("classes", "multi_label"), [(2, False), (4, False), (3, True)])
def test_the_fit_is_scikit_learns(monkeypatch, classes, multi_label):
    monkeypatch.setattr(logistic, "STRENGTHS", [0.01])
    monkeypatch.setattr(logistic, "IN_MEMORY", 1000)
    random = np.random.default_rng(0)
    features = random.normal(size=(1300, 20)).astype("f4")
    noisy = features[:, :classes] + random.normal(size=(1300, classes))
    targets = (noisy > 1).astype(float) if multi_label else np.eye(classes)[noisy.argmax(axis=1)]
    weights = random.uniform(0.2, 3, targets.shape) * (1 if multi_label else targets)
    if multi_label:
        targets[:400, 0], weights[:400, 0] = np.nan, 0
    with logistic.spooled((features[rows] for rows in blocks_of(1300)), 1300, 20) as matrix:
        task = logistic.Task(matrix, targets, weights)
        layer = logistic.fit_logistic(task, task, multi_label)
    logits = features @ layer[:-1] + layer[-1]

    def reference(truth, weights):
        known = weights > 0
        model = LogisticRegression(C=0.01).fit(features[known], truth[known], weights[known] / weights[known].mean())
        return model.predict_proba(features)

    if multi_label:
        expected = np.column_stack([reference(targets[:, at], weights[:, at])[:, 1] for at in range(classes)])
    else:
        expected = reference(targets.argmax(axis=1), weights.sum(axis=1))
    np.testing.assert_allclose(expit(logits) if multi_label else softmax(logits, axis=1), expected, atol=0.003)


@pytest.mark.servers
def test_memory_does_not_grow_with_the_images():
    small, large = (
        float(shell(sys.executable, "-m", "benchmarks.head", count, "--findings", 2, cwd=ROOT).split()[-2])
        for count in (24_000, 48_000)
    )
    assert large - small < 0.1  # GB. The features that were added are 0.33.
