"""What each class's answer is worth at several thresholds, and in clinics where it is rarer or more common."""

from pydantic import BaseModel

from cxrflow.evaluation.metrics import Estimate, Statistics, estimate
from cxrflow.inference.calibration import Calibration, case_index

THRESHOLDS = (0.1, 0.3, 0.5, 0.7, 0.9)
PREVALENCES = (0.01, 0.05, 0.2, 0.5)


class PredictiveValues(BaseModel, frozen=True):
    prevalence: float
    ppv: float | None  # None: nothing is called.
    npv: float | None  # None: everything is.


class OperatingPoint(BaseModel, frozen=True):
    threshold: float
    served: bool
    sensitivity: Estimate | None
    specificity: Estimate | None
    predictive_values: list[PredictiveValues]


def operating_points(
    statistics: Statistics, classes: tuple[str, ...], calibration: Calibration
) -> dict[str, list[OperatingPoint]]:
    """Of each class that can be judged, against all the others. Of two classes, only of the case."""
    scored, share = statistics.scored, statistics.resamples.share

    def point(at: int, threshold: float, served: bool) -> OperatingPoint:
        called = scored.decisions[:, at] if served else scored.probabilities[:, at] >= threshold
        found, cleared = share(called, statistics.yes[:, at]), share(~called, statistics.no[:, at])
        return OperatingPoint(
            threshold=threshold,
            served=served,
            sensitivity=estimate(found, statistics.cases[at]),
            specificity=estimate(cleared, statistics.controls[at]),
            predictive_values=[_by_bayes(found[0], cleared[0], prevalence) for prevalence in PREVALENCES],
        )

    shown = [case_index(classes)] if len(classes) == 2 and not scored.multi_label else list(range(len(classes)))
    return {
        classes[at]: [point(at, calibration.thresholds[at], True), *(point(at, cut, False) for cut in THRESHOLDS)]
        for at in shown
        if statistics.judged[at]
    }


def _by_bayes(sensitivity: float, specificity: float, prevalence: float) -> PredictiveValues:
    found, cleared = sensitivity * prevalence, specificity * (1 - prevalence)
    called = found + (1 - specificity) * (1 - prevalence)
    return PredictiveValues(
        prevalence=prevalence,
        ppv=found / called if called else None,
        npv=cleared / (1 - called) if sensitivity < 1 or specificity else None,
    )
