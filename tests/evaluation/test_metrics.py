import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics as reference

from cxrflow.evaluation.bootstrap import Resamples
from cxrflow.evaluation.metrics import Scored, Statistics, measure


def measured(targets, probabilities, groups=None, multi_label=False):
    called = probabilities > 0.5 if multi_label else np.eye(targets.shape[1], dtype=bool)[probabilities.argmax(1)]
    resamples = Resamples(np.arange(len(targets)) if groups is None else groups)
    return measure(
        Statistics(Scored(targets, probabilities, called, multi_label), resamples), tuple("abcd")[: len(called.T)]
    )


def sample(classes, count=400):
    random = np.random.default_rng(classes)
    truth = random.integers(classes, size=count)
    targets = np.eye(classes)[truth]
    return truth, targets, softmax(random.normal(targets * 1.5), axis=1).round(2)  # Rounding makes ties.


@pytest.mark.parametrize("classes", [2, 4])
def test_exclusive_classes_agree_with_scikit_learn(classes):
    truth, targets, probabilities = sample(classes)
    found, called = measured(targets, probabilities), probabilities.argmax(1)
    stated = probabilities.max(1)
    bins = np.minimum((stated * 10).astype(int), 9)
    assert {name: estimate.value for name, estimate in found.overall.items()} == pytest.approx(
        {
            "accuracy": reference.accuracy_score(truth, called),
            "balanced_accuracy": reference.balanced_accuracy_score(truth, called),
            "kappa": reference.cohen_kappa_score(truth, called),
            "roc_auc": reference.roc_auc_score(targets, probabilities),
            "pr_auc": reference.average_precision_score(targets, probabilities),
            "calibration_error": np.abs(np.bincount(bins, (called == truth) - stated)).sum() / len(truth),
        },
        abs=1e-5,
    )
    assert found.confusion == reference.confusion_matrix(truth, called).tolist()
    expected = reference.precision_recall_fscore_support(truth, called)
    for name, values in zip(("precision", "sensitivity", "f1"), expected, strict=False):
        assert [of.metrics[name].value for of in found.classes.values()] == pytest.approx(values)
    assert found.classes["a"].metrics["specificity"].value == pytest.approx(np.mean(called[truth != 0] != 0))


def test_an_unknown_finding_is_not_a_negative():
    _, targets, probabilities = sample(4)
    targets[:200, 0] = np.nan
    found = measured(targets, probabilities, multi_label=True)
    area = reference.roc_auc_score(targets[200:, 0], probabilities[200:, 0])
    assert found.classes["a"].metrics["roc_auc"].value == pytest.approx(area)
    assert [sum(row) for row in found.confusion] == [200, 400, 400, 400]


def test_repeating_each_patient_does_not_narrow_an_interval():
    _, targets, probabilities = sample(2, 100)
    once = measured(targets, probabilities).overall["accuracy"]
    again = np.repeat(np.arange(100), 5)
    assert measured(targets[again], probabilities[again], again).overall["accuracy"] == once
    assert once.high - once.low == pytest.approx(2 * 1.96 * (once.value * (1 - once.value) / 100) ** 0.5, rel=0.15)


def test_a_small_class_is_not_judged_and_a_perfect_one_keeps_its_doubt():
    targets = np.eye(3)[[0] * 20 + [1] * 20 + [2] * 30]
    found = measured(targets, targets, np.minimum(np.arange(70), 42))  # The last class is three patients.
    assert (found.classes["c"].groups, found.classes["c"].metrics["sensitivity"]) == (3, None)
    assert found.classes["a"].metrics["sensitivity"].low == pytest.approx(0.839, abs=0.001)
