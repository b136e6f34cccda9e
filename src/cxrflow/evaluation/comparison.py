"""Challenger against champion: a paired test on images that neither learned from."""

from collections.abc import Iterable
from typing import Literal

import numpy as np
from pydantic import BaseModel
from scipy.special import stdtr, stdtrit

from cxrflow.evaluation.bootstrap import MIN_GROUPS, Resamples, ratio
from cxrflow.evaluation.metrics import Scored, Statistics, spelled
from cxrflow.inference.calibration import Flags, Floats
from cxrflow.recipes.schema import Gate

Outcome = Literal["better", "no-worse", "worse", "undecided", "none"]

ALPHA = 0.05
MIN_SHARED_GROUPS = 30


class Difference(BaseModel, frozen=True):
    """`low` and `high` are one-sided 95% bounds on ours less theirs."""

    name: str
    ours: float
    theirs: float
    low: float
    high: float
    p_worse: float

    @property
    def value(self) -> float:
        return self.ours - self.theirs


class Comparison(BaseModel, frozen=True):
    outcome: Outcome
    reason: str
    champion: int | None = None
    changes_classes: bool = False
    groups: int = 0
    primary: Difference | None = None
    parts: list[Difference] = []
    clearly_worse: list[str] = []


def difference(name: str, ours: Floats, theirs: Floats, groups: int) -> Difference | None:
    gaps = ours - theirs
    if np.isnan(gaps[0]):
        return None
    # The second term is one group's worth of doubt: agreeing on a few images does not prove two models equal.
    error = float(np.hypot(np.nanstd(gaps[1:]), 1 / groups))
    reach = error * stdtrit(groups - 1, 1 - ALPHA)
    return Difference(
        name=name,
        ours=ours[0],
        theirs=theirs[0],
        low=gaps[0] - reach,
        high=gaps[0] + reach,
        p_worse=stdtr(groups - 1, gaps[0] / error),
    )


def compare(
    challenger: Scored,
    champion: Scored,
    resamples: Resamples,
    classes: tuple[str, ...],
    slices: Iterable[tuple[str, Flags]],
    gate: Gate,
) -> Comparison:
    ours, theirs = Statistics(challenger, resamples), Statistics(champion, resamples)
    groups, metric = resamples.counts.shape[1], spelled(gate.primary)
    primary = difference(metric, ours.overall(gate.primary), theirs.overall(gate.primary), groups)
    if primary is None or groups < MIN_SHARED_GROUPS:
        return too_few(groups)

    # A finding is judged by its ranking, since each model has its own threshold for it.
    by_class = "roc_auc" if challenger.multi_label else "sensitivity"
    found = [
        difference(f"class {name}", ours.by_class(by_class)[:, at], theirs.by_class(by_class)[:, at], ours.cases[at])
        for at, name in enumerate(classes)
    ]
    right = np.stack([model.right.sum(axis=1) for model in (challenger, champion)] + [challenger.known.sum(axis=1)], 1)
    for name, members in slices:
        if (count := int(resamples.groups_with(members))) >= MIN_GROUPS and not members.all():
            if challenger.multi_label:  # By accuracy, "no finding, ever" would win every slice.
                within = Resamples(resamples.group[members])
                pair = [Statistics(model[members], within).overall(gate.primary) for model in (challenger, champion)]
            else:  # A slice often holds one class alone.
                *hits, decisions = resamples.total(right * members[:, None]).T
                pair = [ratio(hit, decisions) for hit in hits]
            found.append(difference(name, pair[0], pair[1], count))
    parts = [part for part in found if part]
    worse = [part for part in _holm(parts) if part.value < -gate.margin]

    outcome: Outcome
    summary = (
        f"{metric} {primary.ours:.3f} against the champion's {primary.theirs:.3f} on {groups} patient groups "
        f"(difference {primary.low:+.3f} to {primary.high:+.3f})"
    )
    if worse:
        named = ", ".join(f"{part.name} ({part.ours:.3f} against {part.theirs:.3f})" for part in worse)
        outcome, reason = "worse", f"clearly worse on {named}; {summary}"
    elif primary.low > 0:
        outcome, reason = "better", summary
    elif primary.low > -gate.margin:
        outcome, reason = "no-worse", f"{summary}, within the margin of {gate.margin}"
    elif primary.p_worse < ALPHA / 2:
        outcome, reason = "worse", summary
    else:
        outcome, reason = "undecided", f"{summary}; a loss of more than {gate.margin} is not ruled out"
    return Comparison(
        outcome=outcome,
        reason=reason,
        groups=groups,
        primary=primary,
        parts=parts,
        clearly_worse=[part.name for part in worse],
    )


def too_few(groups: int) -> Comparison:
    reason = (
        f"only {groups} test groups are new to both models; a comparison needs {MIN_SHARED_GROUPS}, "
        f"with {MIN_GROUPS} in each class"
    )
    return Comparison(outcome="undecided", reason=reason, groups=groups)


def _holm(parts: list[Difference]) -> list[Difference]:
    rejected = []
    for rank, part in enumerate(sorted(parts, key=lambda part: part.p_worse)):
        if part.p_worse > ALPHA / (len(parts) - rank):
            break
        rejected.append(part)
    return rejected
