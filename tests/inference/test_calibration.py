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


def test_a_finding_with_no_validation_case_keeps_a_threshold():
    _, logits, targets = overconfident(0, 99)
    targets[:, 1] = 0
    fitted = fit_calibration(logits, targets, recipe(multi_label=True, decision={"sensitivity": 0.9}))
    assert fitted.thresholds[1] == 0.005
