import numpy as np
import pytest

from cxrflow.errors import CxrflowError
from cxrflow.evaluation.bootstrap import Resamples
from cxrflow.evaluation.metrics import Scored, Statistics
from cxrflow.evaluation.operating_points import operating_points
from cxrflow.inference.calibration import Calibration, fit_calibration
from cxrflow.recipes.loading import load_recipe
from tests.support.images import recipe

CASE = np.arange(1000) < 300
SCORES = np.random.default_rng(0).normal(size=1000) + 2 * CASE


def calibrated(classes=("ill", "normal"), multi_label=False, **decision):
    """The sensitivity, specificity and threshold of `ill`."""
    at = classes.index("ill")
    targets, logits = (np.roll(np.column_stack(both), at, axis=1) for both in ((CASE, ~CASE), (SCORES, -SCORES)))
    found = fit_calibration(logits, targets * 1.0, recipe(classes=classes, multi_label=multi_label, decision=decision))
    called = found.decisions(found.probabilities(logits))[:, at]
    return called[CASE].mean(), 1 - called[~CASE].mean(), found.thresholds[at]


@pytest.mark.parametrize("task", [{}, {"classes": ("normal", "ill")}, {"multi_label": True}])
def test_a_specificity_means_at_least_and_a_threshold_is_kept(task):
    assert 0.98 <= calibrated(**task, specificity=0.98)[1] < 0.985
    assert calibrated(**task, specificity=0.5) == calibrated(**task)
    assert calibrated(**task, sensitivity=0.95, specificity=0.3) == calibrated(**task, sensitivity=0.95)
    assert calibrated(**task, threshold=0.9, sensitivity=0.95)[2] == 0.9
    with pytest.raises(CxrflowError, match=r"for ill, the specificity on validation data is 0.72, and not 0.95"):
        calibrated(**task, sensitivity=0.95, specificity=0.95)


def test_thresholds_are_set_finding_by_finding_and_not_for_several_exclusive_classes():
    assert calibrated(multi_label=True, threshold={"Ill": 0.7})[2] == 0.7
    assert calibrated(multi_label=True, threshold={"normal": 0.7}) == calibrated(multi_label=True)
    wrong = [
        ("pneumonia", "0.5", "two classes"),
        ("covid", "{normal: 0.5}", "one number"),
        ("findings", "{x: 0.5}", "x is"),
    ]
    for name, value, cause in wrong:
        with pytest.raises(CxrflowError, match=cause):
            load_recipe(name, changes=[f"decision.threshold={value}"])


def test_predictive_values_follow_the_prevalence():
    """At the served threshold, 90 of 100 cases and 20 of 100 controls are called."""
    case, stated = np.arange(200) < 100, np.repeat([0.8, 0.2, 0.6, 0.2], [90, 10, 20, 80])
    calibration = Calibration(multi_label=False, scale=1, bias=(0, 0), thresholds=(0.6, 0.4))
    probabilities = np.column_stack([1 - stated, stated])
    scored = Scored(np.column_stack([~case, case]) * 1.0, probabilities, calibration.decisions(probabilities), False)
    found = operating_points(Statistics(scored, Resamples(np.arange(200))), ("normal", "ill"), calibration)
    served, *others = found.pop("ill")
    assert not found
    assert (served.threshold, served.sensitivity.value, served.specificity.value) == (0.4, 0.9, 0.8)
    rare = served.predictive_values[1]
    assert (rare.prevalence, rare.ppv, rare.npv) == pytest.approx((0.05, 45 / 235, 760 / 765))
    assert [point.specificity.value for point in others] == [0, 0.8, 0.8, 1, 1]
    assert (others[0].predictive_values[0].npv, others[-1].predictive_values[0].ppv) == (None, None)
