import numpy as np
import pytest

from benchmarks.comparison_power import simulate
from cxrflow.evaluation.bootstrap import Resamples
from cxrflow.evaluation.comparison import compare
from cxrflow.evaluation.metrics import Scored
from cxrflow.recipes.schema import Gate


def outcome(ours_wrong, theirs_wrong, count=2000, slices=()):
    """Even images are cases."""
    targets, models = np.eye(2)[np.arange(count) % 2], []
    for wrong in ours_wrong, theirs_wrong:
        answers = np.where(np.isin(np.arange(count), wrong)[:, None], 1 - targets, targets)
        models.append(Scored(targets, answers, answers == 1, False))
    return compare(*models, Resamples(np.arange(count)), ("case", "control"), slices, Gate())


@pytest.mark.parametrize(
    ("ours", "theirs", "count", "expected"),
    [
        (range(20), range(100), 2000, "better"),
        (range(100), range(100), 2000, "no-worse"),
        (range(110), range(100), 2000, "no-worse"),
        (range(300), range(100), 2000, "worse"),
        (range(6), range(6, 12), 100, "undecided"),
        (range(0), range(20), 28, "undecided"),
    ],
)
def test_outcomes(ours, theirs, count, expected):
    assert outcome(ours, theirs, count).outcome == expected


def test_a_class_or_slice_that_is_clearly_worse_outweighs_a_gain_overall():
    by_class = outcome(range(0, 200, 2), range(1, 800, 2))
    assert (by_class.outcome, by_class.clearly_worse, by_class.primary.low > 0) == ("worse", ["class case"], True)
    by_slice = outcome(range(40), range(1000, 1300), slices=[("view AP", np.arange(2000) < 200)])
    assert (by_slice.outcome, by_slice.clearly_worse) == ("worse", ["view AP"])


@pytest.mark.servers
def test_an_equally_good_challenger_is_seldom_called_better_or_worse():
    outcomes = simulate(patients=1000, lead=0)
    assert outcomes["better"] <= 0.06 * 2000
    assert outcomes["worse"] <= 0.10 * 2000


@pytest.mark.servers
def test_a_challenger_five_points_better_is_usually_found():
    assert simulate(patients=1000, lead=0.05)["better"] >= 0.8 * 2000
