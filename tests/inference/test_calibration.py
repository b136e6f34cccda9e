import numpy as np
import pytest
from scipy.special import expit

from cxrflow.inference.calibration import fit_calibration
from tests.support.images import recipe


def overconfident(seed, count=4000):
    """True log-odds, and a network that triples and shifts them."""
    random = np.random.default_rng(seed)
    true = random.normal(-1.5, 2, count)
    case = random.random(count) < expit(true)
    return expit(true), np.stack([3 * true + 4, np.zeros(count)], 1), np.stack([case, ~case], 1) * 1.0


def test_calibration_recovers_true_probabilities_and_confident_answers_keep_their_promise():
    fitted = fit_calibration(*overconfident(0)[1:], recipe())
    true, logits, targets = overconfident(1)
    probabilities = fitted.probabilities(logits)
    assert np.abs(probabilities[:, 0] - true).max() < 0.03
    wrong, uncertain = (fitted.decisions(probabilities) != targets).any(1), fitted.uncertain(probabilities)
    assert wrong[~uncertain].mean() == pytest.approx(0.05, abs=0.015)
    assert wrong[uncertain].mean() > 0.2


@pytest.mark.parametrize("multi_label", [False, True])
def test_a_wanted_sensitivity_sets_the_threshold(multi_label):
    _, logits, targets = overconfident(0)
    asked = recipe(classes=["normal", "covid"], multi_label=multi_label, decision={"sensitivity": 0.95})
    fitted = fit_calibration(logits[:, ::-1], targets[:, ::-1], asked)
    _, logits, targets = overconfident(1)
    called = fitted.decisions(fitted.probabilities(logits[:, ::-1]))
    assert called[targets[:, 0] == 1, 1].mean() == pytest.approx(0.95, abs=0.02)


def test_a_small_faultless_validation_set_does_not_give_certainty():
    targets = np.eye(2)[[0, 1] * 10]
    assert fit_calibration(targets * 30, targets, recipe()).probabilities(targets * 30).max() < 0.99


@pytest.mark.parametrize("decision", [{}, {"sensitivity": 0.9}])
@pytest.mark.parametrize("multi_label", [False, True])
def test_a_class_with_no_validation_case_is_never_called(multi_label, decision):
    _, logits, targets = overconfident(0, 99)
    logits, targets = np.column_stack([logits, -logits[:, 0]]), np.column_stack([targets, np.zeros(99)])
    asked = recipe(classes=["a", "b", "c"], multi_label=multi_label, decision=decision if multi_label else {})
    fitted = fit_calibration(logits, targets, asked)
    assert not fitted.decisions(fitted.probabilities(np.vstack([logits, [0, 0, 1000]])))[:, 2].any()
    assert fitted.decisions(fitted.probabilities(logits))[:, 0].any()


def test_a_wanted_sensitivity_is_a_floor_and_not_a_ceiling():
    targets = np.eye(2)[[0, 1] * 200]
    logits = np.random.default_rng(0).normal(8 * targets)
    plain, asked = (fit_calibration(logits, targets, recipe(decision=d)) for d in ({}, {"sensitivity": 0.9}))
    assert asked.thresholds == pytest.approx(plain.thresholds)
    assert asked.decisions(asked.probabilities(logits))[::2, 0].all()
