"""From a network's logits to probabilities, decisions and the `uncertain` flag. Fitted on validation data."""

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel
from scipy.special import expit, log_softmax, softmax

from cxrflow.errors import CxrflowError
from cxrflow.recipes.labels import NORMAL
from cxrflow.recipes.schema import Decision, Recipe

Floats = NDArray[np.floating]
Flags = NDArray[np.bool_]

LEAST_CONFIDENT = 0.6
FEWEST_CASES = 3  # Of a finding, in the validation data.
NEVER_CALLED = 1.0  # The threshold of a class that could not be calibrated.


def case_index(classes: tuple[str, ...]) -> int:
    """Of two classes, the one that sensitivity refers to: the first, unless that is `normal`."""
    return int(classes[0] == NORMAL)


class Calibration(BaseModel, frozen=True):
    multi_label: bool
    scale: float
    bias: tuple[float, ...]
    thresholds: tuple[float, ...]
    confident_from: float = LEAST_CONFIDENT

    @property
    def callable(self) -> Flags:
        return np.less(self.thresholds, NEVER_CALLED)

    def probabilities(self, logits: Floats) -> Floats:
        adjusted = np.asarray(logits, float) * self.scale + self.bias
        return np.asarray(expit(adjusted) if self.multi_label else softmax(adjusted, axis=1))

    def decisions(self, probabilities: Floats) -> Flags:
        """A finding is called at its threshold. Of exclusive classes, the one furthest above its own wins."""
        ratios = np.where(self.callable, probabilities / self.thresholds, -1)
        if self.multi_label:
            return np.asarray(ratios >= 1)
        return np.asarray(ratios.argmax(axis=1)[:, None] == np.arange(len(self.thresholds)))

    def uncertain(self, probabilities: Floats) -> Flags:
        return np.asarray(self.doubts(probabilities).any(axis=1))

    def doubts(self, probabilities: Floats) -> Flags:
        """Images by the decisions that were made, and whether each is uncertain."""
        return self._confidence(probabilities) < self.confident_from

    def _confidence(self, probabilities: Floats) -> Floats:
        """The probability of each decision that was made. For exclusive classes that is one an image."""
        called = self.decisions(probabilities)
        if self.multi_label:
            return np.where(called, probabilities, 1 - probabilities)
        return probabilities[called][:, None]


def fit_calibration(logits: Floats, targets: Floats, recipe: Recipe) -> Calibration:
    known, positives = ~np.isnan(targets), np.nan_to_num(targets)
    scale, bias = _scaling(np.asarray(logits, float), positives, known, recipe.multi_label)
    # Calling a class at its prevalence is the rule that maximises balanced accuracy.
    thresholds = (positives.sum(axis=0, dtype=float) + 0.5) / (known.sum(axis=0) + 1)
    fitted = Calibration(multi_label=recipe.multi_label, scale=scale, bias=bias, thresholds=thresholds.tolist())
    probabilities = fitted.probabilities(logits)
    # That needs cases and controls, and a model that tells one image from another.
    calibrated = (targets == 1).any(axis=0) & (targets == 0).any(axis=0)
    if recipe.multi_label:
        calibrated &= (np.ptp(logits, axis=0) > 0) & (positives.sum(axis=0) >= FEWEST_CASES)

    for at in range(len(recipe.classes)) if recipe.multi_label else [case_index(recipe.classes)]:
        if calibrated[at] and (recipe.multi_label or len(recipe.classes) == 2):
            cases, controls = (probabilities[targets[:, at] == side, at] for side in (1, 0))
            thresholds[at] = _operating_point(thresholds[at], cases, controls, recipe.classes[at], recipe.decision)
            if not recipe.multi_label:
                thresholds[1 - at] = 1 - thresholds[at]
    if recipe.multi_label or calibrated.any():  # One of exclusive classes has to be the answer.
        thresholds[~calibrated] = NEVER_CALLED
    fitted = fitted.model_copy(update={"thresholds": tuple(thresholds.tolist())})

    wrong, confidence = fitted.decisions(probabilities) != positives, fitted._confidence(probabilities)
    if recipe.multi_label:
        cut = _confident_from(confidence[known], wrong[known], recipe.decision.max_confident_error)
    else:
        cut = _confident_from(confidence[:, 0], wrong.any(axis=1), recipe.decision.max_confident_error)
    return fitted.model_copy(update={"confident_from": cut})


def _operating_point(default: float, cases: Floats, controls: Floats, name: str, decision: Decision) -> float:
    """A sensitivity or a specificity means at least so much, so the default moves no further than it has to."""
    if fixed := decision.threshold.get(name) if isinstance(decision.threshold, dict) else decision.threshold:
        return fixed
    lowest, highest = 0.0, 1.0
    if decision.sensitivity:
        highest = float(np.quantile(cases, 1 - decision.sensitivity, method="lower")) - 1e-9
    if decision.specificity:
        lowest = float(np.quantile(controls, decision.specificity, method="higher")) + 1e-9
    if decision.sensitivity and decision.specificity and lowest > highest:
        raise CxrflowError(
            f"at a sensitivity of {decision.sensitivity} for {name}, the specificity on validation data is "
            f"{np.mean(controls < highest):.2f}, and not {decision.specificity}: lower one, or set it to null"
        )
    return float(np.clip(min(max(default, lowest), highest), 1e-12, 1 - 1e-12))


def _scaling(logits: Floats, positives: Floats, known: Flags, multi_label: bool) -> tuple[float, list[float]]:
    """One temperature, and a bias for each class to undo the weighting of classes in training."""
    from scipy.optimize import minimize

    # Platt's smoothing: a validation set without errors does not prove certainty.
    slack = 1 / (known.sum(axis=0).mean() + 2)
    soft = positives * (1 - slack) + slack / (2 if multi_label else positives.shape[1])

    def loss(values: Floats) -> float:
        adjusted = logits * np.exp(values[0]) + values[1:]
        if multi_label:
            cross_entropy = (np.logaddexp(0, adjusted) - soft * adjusted)[known].sum()
        else:
            cross_entropy = -(soft * log_softmax(adjusted, axis=1)).sum()
        return float(cross_entropy + 0.1 * values @ values) / len(logits)

    best = minimize(loss, np.zeros(1 + logits.shape[1]), method="L-BFGS-B").x
    return float(np.exp(best[0])), best[1:].tolist()


def _confident_from(confidence: Floats, wrong: Flags, allowed: float) -> float:
    """The lowest confidence above which no more than the allowed share of decisions was wrong."""
    order = np.argsort(-confidence, kind="stable")
    acceptable = np.cumsum(wrong[order]) / np.arange(1, len(order) + 1) <= allowed
    if acceptable[-1]:
        return LEAST_CONFIDENT
    return max(LEAST_CONFIDENT, float(confidence[order][acceptable].min(initial=1.0)))
