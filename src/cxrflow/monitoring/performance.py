"""How a version's answers have done against their labels: the statistics of a run, on the hospital's own patients."""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta

import pandas as pd
from pydantic import BaseModel

from cxrflow.evaluation.bootstrap import MIN_GROUPS, Resamples
from cxrflow.evaluation.comparison import MIN_SHARED_GROUPS, Comparison, compare
from cxrflow.evaluation.gate import floor_figures
from cxrflow.evaluation.metrics import Estimate, Metrics, Scored, Statistics, measure, overall_estimate
from cxrflow.evaluation.slices import Slice, measure_slices, slice_members
from cxrflow.monitoring.history import judgeable, scored_of
from cxrflow.recipes.schema import Gate

FORMAT = 1
RECENT = timedelta(days=30)
_PERIODS = (("D", timedelta(days=14)), ("W", timedelta(weeks=26)), ("M", timedelta.max))

Role = tuple[int, str, bool]  # A version's number, its run, and whether it was the shadow.


@dataclass(frozen=True)
class Promise:
    """What the registry knows of a version."""

    gate: Gate
    test: Metrics | None = None
    learned_from: Set[str] | None = None  # Keyed hashes. None if another key made them.
    labels: Mapping[str, str] = field(default_factory=dict)  # Its recipe's other names for its classes.


class Period(BaseModel, frozen=True):
    start: date
    answers: int
    refused: int
    labelled: int
    metrics: dict[str, Estimate | None]


class Performance(BaseModel, frozen=True):
    """It goes to MLflow, so it holds no id and no hash."""

    version: int
    shadow: bool
    first: datetime
    last: datetime
    answers: int
    refused: int
    labelled: int
    other_labels: int  # Answers whose label is none of the classes. They are in no figure.
    learned_from: int | None  # Labelled answers whose patient or image was in its training data.
    primary: str
    multi_label: bool
    metrics: Metrics | None
    promised: Metrics | None
    floors: dict[str, float]
    falls: list[str]
    called: dict[str, tuple[float, float | None]]  # Each class's share of all answers, and of the labelled ones.
    periods: list[Period]
    slices: list[Slice]
    comparison: Comparison | None = None

    @property
    def title(self) -> str:
        return f"version {self.version}" + " in the shadow" * self.shadow

    @property
    def estimates(self) -> dict[str, Estimate]:
        return {name: of for name, of in self.metrics.led_by(self.primary).items() if of} if self.metrics else {}

    def summary(self) -> str:
        share = f"{self.labelled:,} of {self.answers:,} answers have a label"
        if not self.metrics:
            return share
        found = self.estimates.get(self.primary)
        promised = self.promised and self.promised.overall[self.primary]
        figure = self.metrics.headline(self.primary, self.multi_label)
        figure += f" ({found.low:.2f} to {found.high:.2f})" if found else ""
        return f"{share}: {figure}" + (f"; on test data it was {promised.value:.3f}" if promised else "")


@dataclass(frozen=True)
class Judged:
    """A role's answers that have a label among its classes."""

    rows: pd.DataFrame
    scored: Scored
    classes: tuple[str, ...]

    @classmethod
    def of(cls, answers: pd.DataFrame, promise: Promise) -> "Judged":
        classes = tuple(answers["classes"].iloc[0]) if len(answers) else ()
        rows = answers[answers["source"].notna()]
        scored = scored_of(rows, classes, promise.labels)
        usable = judgeable(scored)
        return cls(rows[usable], scored[usable], classes)

    def statistics(self, which: pd.Series | None = None) -> Statistics:
        if which is None:
            return Statistics(self.scored, Resamples(self.rows["group"]))
        return Statistics(self.scored[which.to_numpy(bool)], Resamples(self.rows["group"][which]))


def assess(
    rows: pd.DataFrame, runs: Sequence[str], promises: Mapping[str, Promise]
) -> Iterator[tuple[Role, Performance, Judged]]:
    """`rows` are those of `History.joined`, and versions go by their runs."""
    for (version, run, shadow), of_role in rows[rows["run"].isin(runs)].groupby(["version", "run", "shadow"]):
        answers = of_role[of_role["refusal"].isna()]
        judged = Judged.of(answers, promise := promises[run])
        metrics = measure(judged.statistics(), judged.classes) if len(judged.rows) else None
        called = [part["called"].explode().value_counts() / len(part) for part in (answers, judged.rows)]
        learned = _learned(judged.rows, promise)
        found = Performance(
            version=version,
            shadow=shadow,
            first=of_role["time"].min(),
            last=of_role["time"].max(),
            answers=len(answers),
            refused=len(of_role) - len(answers),
            labelled=len(judged.rows),
            other_labels=answers["source"].count() - len(judged.rows),
            learned_from=None if learned is None else learned.sum(),
            primary=promise.gate.primary,
            multi_label=answers["multi_label"].any(),
            metrics=metrics,
            promised=promise.test,
            floors=promise.gate.floors,
            falls=_falls(judged, metrics, promise.gate) if metrics else [],
            called={name: (called[0].get(name, 0), metrics and called[1].get(name, 0)) for name in judged.classes},
            periods=list(_periods(of_role, judged, promise.gate.primary)),
            slices=measure_slices(judged.rows, judged.scored) if metrics else [],
            comparison=_compare(judged, rows, promise, promises) if shadow and metrics else None,
        )
        yield (int(version), run, bool(shadow)), found, judged


def _learned(rows: pd.DataFrame, promise: Promise) -> pd.Series | None:
    if promise.learned_from is None:
        return None
    known = rows[["patient", "listed_patient", "image"]].isin(promise.learned_from).any(axis=1)
    return rows["group"].isin(rows.loc[known, "group"])


def _falls(judged: Judged, metrics: Metrics, gate: Gate) -> list[str]:
    """A floor is clearly missed when the whole interval is under it. Good months must not hide a bad last one."""
    scopes = {"": metrics}
    if not (recent := judged.rows["time"] > judged.rows["time"].max() - RECENT).all():
        scopes[f"in the last {RECENT.days} days that have labels, "] = measure(
            judged.statistics(recent), judged.classes
        )
    return [
        f"{scope}{what} is {found.value:.3f} ({found.low:.2f} to {found.high:.2f}), and its floor is {floor}"
        for scope, figures in scopes.items()
        for what, _, floor, found in floor_figures(figures, gate, judged.scored.multi_label)
        if found and found.high < floor
    ]


def _periods(rows: pd.DataFrame, judged: Judged, primary: str) -> Iterator[Period]:
    span = (rows["time"].max() - rows["time"].min()).to_pytimedelta()
    length = next(length for length, longest in _PERIODS if span <= longest)
    starts = rows["time"].dt.tz_localize(None).dt.to_period(length).dt.start_time
    for start, refusals in rows["refusal"].groupby(starts):
        within = starts[judged.rows.index] == start
        statistics = judged.statistics(within) if within.any() else None
        yield Period(
            start=start.date(),
            answers=refusals.isna().sum(),
            refused=refusals.count(),
            labelled=within.sum(),
            metrics={name: statistics and overall_estimate(statistics, name) for name in (primary, "accuracy")},
        )


def _compare(ours: Judged, rows: pd.DataFrame, promise: Promise, promises: Mapping[str, Promise]) -> Comparison:
    """With the version that last answered these requests, on the patients that neither has learned from."""
    theirs = rows[~rows["shadow"] & rows["id"].isin(ours.rows["id"])]
    if theirs.empty:
        return Comparison(outcome="none", reason="the answers that were given in its place are not in the record")
    last = theirs.iloc[-1]
    champion = int(last["version"])
    if set(last["classes"]) != set(ours.classes) or last["multi_label"] != ours.scored.multi_label:
        return Comparison(outcome="none", reason=f"version {champion} has another set of classes", champion=champion)
    theirs = theirs[theirs["run"] == last["run"]]
    for learned in (_learned(theirs, each) for each in (promise, promises[last["run"]])):
        theirs = theirs if learned is None else theirs[~learned[theirs.index]]
    paired = ours.rows.set_index("id").loc[theirs["id"]]
    groups = theirs["group"].nunique()
    pair = scored_of(paired, ours.classes, promise.labels), scored_of(theirs, ours.classes, promise.labels)
    found = groups and compare(*pair, Resamples(theirs["group"]), ours.classes, slice_members(theirs), promise.gate)
    if not found or not found.primary:
        reason = (
            f"only {groups} labelled patients are new to both models; a comparison needs {MIN_SHARED_GROUPS}, "
            f"with {MIN_GROUPS} in each class"
        )
        found = Comparison(outcome="undecided", reason=reason, groups=groups)
    return found.model_copy(update={"champion": champion})
