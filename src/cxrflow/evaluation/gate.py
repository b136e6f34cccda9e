"""The gate: whether a version, on its own merits, has earned trust. Missing evidence is not a pass."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from pydantic import BaseModel

from cxrflow.evaluation.audit import MUST_BEAT, Audit, Probe
from cxrflow.evaluation.bootstrap import MIN_GROUPS
from cxrflow.evaluation.guard_trials import GuardTrial
from cxrflow.evaluation.metrics import Estimate, Figures, Metrics, spelled
from cxrflow.inference.calibration import case_index
from cxrflow.recipes.schema import Gate, Recipe

MAY_REFUSE = 0.05  # Of the frontal images of any source or age band.


class Check(BaseModel, frozen=True):
    passed: bool
    text: str


class External(Figures, frozen=True):
    probes: dict[str, Probe]


class Verdict(BaseModel, frozen=True):
    outcome: Literal["passed", "failed"]
    checks: list[Check]
    unjudged: dict[str, str] = {}  # The test data or an external source, and what could not be measured there.

    @property
    def reason(self) -> str:
        failures = [check.text for check in self.checks if not check.passed]
        unjudged = [f"{where}: {what}" for where, what in self.unjudged.items()]
        return "; ".join([*(failures or [f"all {len(self.checks)} checks were met"]), *unjudged])


def judge(
    recipe: Recipe,
    test: Metrics,
    audit: Audit,
    external: Mapping[str, External],
    fallback: Mapping[str, Metrics] | None = None,
    guard: Sequence[GuardTrial] = (),
) -> Verdict:
    checks: list[Check] = []
    if recipe.split.by == "image":
        text = "the data was split by image with its copies kept, so test patients may have been trained on"
        checks.append(Check(passed=False, text=text))
    if audit.given_away:
        checks += _evidence_elsewhere(audit.given_away, external)
    else:
        checks += _leads("test", audit.probes)
    checks += _measurable(test, recipe)
    checks += _floors("test", test, recipe)
    for name, metrics in (fallback or {}).items():
        checks += _floors(f"{name}, in the float32 fallback", metrics, recipe)
    for name, source in external.items():
        checks += _floors(name, source.metrics, recipe)
    checks += _guard_accepts([trial for trial in guard if not trial.should_refuse])
    gaps = {name: _gaps(source.metrics, recipe) for name, source in external.items()}
    if recipe.multi_label:
        gaps = {"test": _gaps(test, recipe), **gaps}
    return Verdict(
        outcome="passed" if all(check.passed for check in checks) else "failed",
        checks=checks,
        unjudged={where: what for where, what in gaps.items() if what},
    )


def _measurable(test: Metrics, recipe: Recipe) -> Iterator[Check]:
    """Only a rare finding may go unjudged on test data. An exclusive class may not, since it takes from the others."""
    rare = [name for name, metrics in test.classes.items() if metrics.groups < MIN_GROUPS]
    if rare and (not recipe.multi_label or len(rare) == len(test.classes)):
        yield Check(
            passed=False, text=f"test: under {MIN_GROUPS} patient groups of {', '.join(rare)}, too few to judge"
        )
    elif lone := [name for name in test.classes if name not in (*rare, *test.judged)]:
        text = f"test: under {MIN_GROUPS} patient groups are known to be without {', '.join(lone)}, too few to judge"
        yield Check(passed=False, text=text)
    if lacking := [
        what
        for what, label, _, found in floor_figures(test, recipe.gate, recipe.multi_label)
        if not found and label not in rare
    ]:
        yield Check(passed=False, text=f"test: the floor on {', '.join(lacking)} cannot be measured")


def _gaps(metrics: Metrics, recipe: Recipe) -> str:
    if 0 < len(metrics.judged) < len(recipe.classes):
        others = ", ".join(name for name in recipe.classes if name not in metrics.judged)
        kind = "findings" if recipe.multi_label else "classes"
        return f"{len(metrics.judged)} of {len(recipe.classes)} {kind} were judged (too few patients for {others})"
    lacking = ", ".join(
        what for what, _, _, found in floor_figures(metrics, recipe.gate, recipe.multi_label) if not found
    )
    return lacking and f"not judged, for too few patients: {lacking}"


def _guard_accepts(frontal: Sequence[GuardTrial]) -> Iterator[Check]:
    """A patient who is turned away gets no answer, and is in no other figure. One image alone proves nothing."""
    strict = [trial for trial in frontal if trial.refused > max(1, MAY_REFUSE * trial.count)]
    for trial in strict:
        text = f"the input guard refuses {trial.refused} of {trial.count} {trial.images}, over {MAY_REFUSE:.0%}"
        yield Check(passed=False, text=text)
    if frontal and not strict:
        text = f"the input guard refuses at most {MAY_REFUSE:.0%}, or one image, of every source and age band"
        yield Check(passed=True, text=text)


def _evidence_elsewhere(given_away: list[str], external: Mapping[str, External]) -> Iterator[Check]:
    # A class has a ROC AUC only where there are enough of its cases and enough controls.
    witnesses = {
        name: source
        for name, source in external.items()
        if any(source.metrics.classes[label].metrics["roc_auc"] for label in given_away)
    }
    unproven = [
        label
        for label in given_away
        if not any(source.metrics.classes[label].metrics["roc_auc"] for source in witnesses.values())
    ]
    if unproven:
        text = (
            f"confounded: the source gives {' and '.join(unproven)} away, and no external source has "
            f"{MIN_GROUPS} patient groups each of cases and controls"
        )
        yield Check(passed=False, text=text)
    for name, source in witnesses.items():
        yield from _leads(f"{name}, in place of the confounded test data", source.probes)


def _leads(where: str, probes: Mapping[str, Probe]) -> Iterator[Check]:
    for name in MUST_BEAT:
        if (lead := probes[name].lead) is None:
            yield Check(passed=False, text=f"{where}: too few patients to compare with the {name} probe")
        else:
            words = "clearly better" if lead.low > 0 else "not clearly better"
            text = f"{where}: {lead.name} {lead.ours:.3f} is {words} than the {name} probe's {lead.theirs:.3f}"
            yield Check(passed=lead.low > 0, text=text)


def _floors(where: str, metrics: Metrics, recipe: Recipe) -> Iterator[Check]:
    """Floors apply to the estimate, not to its lower bound."""
    for what, _, floor, found in floor_figures(metrics, recipe.gate, recipe.multi_label):
        if found:
            met = found.value >= floor
            text = f"{where}: {what} {found.value:.3f} {'meets' if met else 'is below'} the floor of {floor}"
            yield Check(passed=met, text=text)


def floor_figures(
    metrics: Metrics, gate: Gate, multi_label: bool
) -> Iterator[tuple[str, str | None, float, Estimate | None]]:
    """Each figure that has a floor: its name, its class if it has one, the floor, and the estimate."""
    every = tuple(metrics.classes)
    classes = [every[case_index(every)]] if len(every) == 2 and not multi_label else every
    for name, floor in gate.floors.items():
        if name in metrics.overall:
            yield spelled(name), None, floor, metrics.overall[name]
        else:
            for label in classes:
                yield f"{name} for {label}", label, floor, metrics.classes[label].metrics[name]
