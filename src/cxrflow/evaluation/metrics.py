"""Metrics for two-class, multi-class and multi-label models, each with a 95% interval."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydantic import BaseModel

from cxrflow.evaluation.bootstrap import MIN_GROUPS, Resamples, ratio
from cxrflow.inference.calibration import Flags, Floats

OVERALL = ("accuracy", "balanced_accuracy", "kappa", "roc_auc", "pr_auc", "calibration_error")
BINS = 10


def spelled(metric: str) -> str:
    return metric.replace("_", " ").replace("roc auc", "ROC AUC").replace("pr auc", "PR AUC")


class Estimate(BaseModel, frozen=True):
    value: float
    low: float
    high: float


class ClassMetrics(BaseModel, frozen=True):
    images: int
    groups: int
    metrics: dict[str, Estimate | None]  # None: too small to judge.


class Metrics(BaseModel, frozen=True):
    images: int
    groups: int
    overall: dict[str, Estimate | None]
    classes: dict[str, ClassMetrics]
    confusion: list[list[int]]  # Truth by decision; for multi-label, each class's TP, FN, FP and TN.

    @property
    def judged(self) -> list[str]:
        """The classes that have enough cases and controls. The overall figures are means over these."""
        return [name for name, of_class in self.classes.items() if of_class.metrics["roc_auc"]]

    def led_by(self, primary: str) -> dict[str, Estimate | None]:
        return {primary: self.overall[primary]} | self.overall

    def flat(self) -> dict[str, float]:
        """For MLflow's table of metrics."""
        estimates = dict(self.overall)
        for label, of_class in self.classes.items():
            estimates |= {f"{label}/{name}": value for name, value in of_class.metrics.items()}
        return {name: estimate.value for name, estimate in estimates.items() if estimate}

    def headline(self, primary: str, multi_label: bool) -> str:
        if (found := self.overall[primary]) is None:
            return f"too few patients to measure {spelled(primary)}"
        figure, judged, every = f"{spelled(primary)} {found.value:.3f}", len(self.judged), len(self.classes)
        return (
            figure
            if judged == every
            else f"{figure} for {judged} of {every} {'findings' if multi_label else 'classes'}"
        )


class Figures(BaseModel, frozen=True):
    metrics: Metrics
    views: dict[str, Metrics] = {}  # The same within AP and within PA.


@dataclass(frozen=True)
class Scored:
    """A model's answers beside the truth. Each array is images by classes; an unknown target is NaN."""

    targets: Floats
    probabilities: Floats
    decisions: Flags
    multi_label: bool

    def __getitem__(self, which: Flags) -> "Scored":
        return Scored(self.targets[which], self.probabilities[which], self.decisions[which], self.multi_label)

    @property
    def right(self) -> Flags:
        """Images by decisions made: one for exclusive classes, one for each finding otherwise."""
        agree = self.decisions == self.targets
        return np.asarray(agree if self.multi_label else agree.all(axis=1, keepdims=True))

    @property
    def known(self) -> Flags:
        return ~np.isnan(self.targets[:, : self.right.shape[1]])


class Statistics:
    """Every metric over every resample, worked out when asked for. NaN stands for too small to judge."""

    def __init__(self, scored: Scored, resamples: Resamples) -> None:
        self.scored, self.resamples = scored, resamples
        self.yes, self.no = scored.targets == 1, scored.targets == 0
        self.cases, self.controls = resamples.groups_with(self.yes), resamples.groups_with(self.no)
        self.judged = (self.cases >= MIN_GROUPS) & (self.controls >= MIN_GROUPS)

    @cached_property
    def counts(self) -> list[Floats]:
        """True positives, false negatives, false positives and true negatives."""
        called = self.scored.decisions
        cells = np.hstack([self.yes & called, self.yes & ~called, self.no & called, self.no & ~called])
        return np.hsplit(self.resamples.total(cells), 4)

    def by_class(self, name: str) -> Floats:
        tp, fn, fp, tn = self.counts
        match name:
            case "sensitivity":
                return np.where(self.cases >= MIN_GROUPS, ratio(tp, tp + fn), np.nan)
            case "specificity":
                return np.where(self.controls >= MIN_GROUPS, ratio(tn, tn + fp), np.nan)
            case "precision":
                values = ratio(tp, tp + fp)
            case "f1":
                values = ratio(2 * tp, 2 * tp + fp + fn)
            case _:
                values = self._areas[("roc_auc", "pr_auc").index(name)]
        return np.where(self.judged, values, np.nan)

    def overall(self, name: str) -> Floats:
        scored, total = self.scored, self.resamples.total
        nothing = np.full(len(self.resamples.counts), np.nan)
        if self.resamples.counts.shape[1] < MIN_GROUPS:
            return nothing
        if name == "accuracy":
            return ratio(total(scored.right.sum(axis=1)), total(scored.known.sum(axis=1)))
        if name == "calibration_error":
            return self._calibration_error()
        if self.judged.sum() < (1 if scored.multi_label else 2):
            return nothing
        if name == "kappa":
            return self._kappa()
        if name != "balanced_accuracy":
            values = self.by_class(name)
        elif scored.multi_label:
            values = (self.by_class("sensitivity") + self.by_class("specificity")) / 2
        else:
            values = self.by_class("sensitivity")
        return np.asarray(values[:, self.judged].mean(axis=1))

    def _kappa(self) -> Floats:
        tp, fn, fp, tn = self.counts
        count = tp + fn + fp + tn
        if self.scored.multi_label:
            chance = ratio((tp + fn) * (tp + fp) + (tn + fp) * (tn + fn), count**2)
            return np.asarray(ratio(ratio(tp + tn, count) - chance, 1 - chance)[:, self.judged].mean(axis=1))
        chance = ratio((tp + fn) * (tp + fp), count**2).sum(axis=1)
        return ratio(ratio(tp, count).sum(axis=1) - chance, 1 - chance)

    def _calibration_error(self) -> Floats:
        stated, happened, known = reliability(self.scored)
        bins = np.minimum(stated * BINS, BINS - 1).astype(int)
        gaps = np.stack([((happened - stated) * (known & (bins == at))).sum(axis=1) for at in range(BINS)], axis=1)
        return ratio(np.abs(self.resamples.total(gaps)).sum(axis=1), self.resamples.total(known.sum(axis=1)))

    @cached_property
    def _areas(self) -> Floats:
        """The areas under the ROC and precision-recall curves. Sorting is done once for all resamples."""
        counts = self.resamples.counts
        areas = np.full((2, len(counts), len(self.judged)), np.nan)
        for at in np.flatnonzero(self.judged):
            scores = self.scored.probabilities[:, at]
            order = np.flatnonzero(self.yes[:, at] | self.no[:, at])
            order = order[np.argsort(-scores[order], kind="stable")]
            ends = np.append(np.flatnonzero(np.diff(scores[order])), len(order) - 1)
            for start in range(0, len(counts), 64):
                weights = counts[start : start + 64, self.resamples.group[order]]
                called = weights.cumsum(axis=1)[:, ends].astype(float)
                tp = (weights * self.yes[order, at]).cumsum(axis=1)[:, ends].astype(float)
                gained, fp = np.diff(tp, prepend=0), called - tp
                roc = (np.diff(fp, prepend=0) * (tp - gained / 2)).sum(axis=1)
                areas[0, start : start + 64, at] = ratio(roc, tp[:, -1] * fp[:, -1])
                areas[1, start : start + 64, at] = ratio((gained * tp / called.clip(1)).sum(axis=1), tp[:, -1])
        return areas


def reliability(scored: Scored) -> tuple[Floats, Flags, Flags]:
    """Stated probabilities, whether each came true, and whether that is known."""
    if scored.multi_label:
        return scored.probabilities, scored.targets == 1, scored.known
    top = scored.probabilities.argmax(axis=1, keepdims=True)
    stated, truth = (np.take_along_axis(values, top, 1) for values in (scored.probabilities, scored.targets))
    return stated, truth == 1, scored.known


def estimate(values: Floats, groups: int) -> Estimate | None:
    if np.isnan(values[0]):
        return None
    value = float(values[0])
    low, high = np.nanquantile(values, [0.025, 0.975]).tolist()
    # With no errors in the sample every draw is perfect too. Wilson's bound says what so few groups prove.
    reach = 1.96**2 / (groups + 1.96**2)
    if low == high == 1:
        low -= reach
    elif low == high == 0:
        high += reach
    return Estimate(value=value, low=min(low, value), high=max(high, value))


def overall_estimate(statistics: Statistics, name: str) -> Estimate | None:
    fewest = statistics.cases[statistics.judged].min(initial=statistics.resamples.counts.shape[1])
    return estimate(statistics.overall(name), int(fewest))


def measure(statistics: Statistics, classes: tuple[str, ...]) -> Metrics:
    scored = statistics.scored
    names = ("sensitivity", "specificity", "precision", "f1", "roc_auc", "pr_auc")
    values = {name: statistics.by_class(name) for name in names}
    if scored.multi_label:
        confusion = np.stack([cell[0] for cell in statistics.counts], axis=1)
    else:
        confusion = scored.targets.T @ scored.decisions
    return Metrics(
        images=len(scored.targets),
        groups=statistics.resamples.counts.shape[1],
        overall={name: overall_estimate(statistics, name) for name in OVERALL},
        classes={
            label: ClassMetrics(
                images=statistics.yes[:, at].sum(),
                groups=statistics.cases[at],
                metrics={
                    name: estimate(
                        values[name][:, at], (statistics.controls if name == "specificity" else statistics.cases)[at]
                    )
                    for name in names
                },
            )
            for at, label in enumerate(classes)
        },
        confusion=confusion.astype(int).tolist(),
    )
