"""The gate: whether a version, on its own merits, has earned trust. Floors apply to the estimate."""

from collections.abc import Iterator, Mapping
from typing import Literal

from pydantic import BaseModel

from cxrflow.evaluation.audit import MUST_BEAT, Audit, Probe
from cxrflow.evaluation.bootstrap import MIN_GROUPS
from cxrflow.evaluation.metrics import Metrics
from cxrflow.inference.calibration import case_index
from cxrflow.recipes.schema import Recipe


class Check(BaseModel, frozen=True):
    passed: bool
    text: str


class External(BaseModel, frozen=True):
    metrics: Metrics
    probes: dict[str, Probe]


class Verdict(BaseModel, frozen=True):
    outcome: Literal["passed", "failed"]
    checks: list[Check]

    @property
    def reason(self) -> str:
        failures = [check.text for check in self.checks if not check.passed]
        return "; ".join(failures) or f"all {len(self.checks)} checks were met"


def judge(
    recipe: Recipe,
    test: Metrics,
    audit: Audit,
    external: Mapping[str, External],
    fallback: Mapping[str, Metrics] | None = None,
) -> Verdict:
    checks: list[Check] = []
    if recipe.split.by == "image":
        text = "the data was split by image with its copies kept, so test patients may have been trained on"
        checks.append(Check(passed=False, text=text))
    if audit.given_away:
        checks += _evidence_elsewhere(audit.given_away, external)
    else:
        checks += _leads("test", audit.probes)
    small = [name for name, metrics in test.classes.items() if metrics.groups < MIN_GROUPS]
    # A rare finding is reported as not judged. An exclusive class cannot be, since it takes from the others.
    if small and (not recipe.multi_label or len(small) == len(test.classes)):
        text = f"test: under {MIN_GROUPS} patient groups of {', '.join(small)}, too few to judge"
        checks.append(Check(passed=False, text=text))
    checks += _floors("test", test, recipe)
    for name, metrics in (fallback or {}).items():
        checks += _floors(f"{name}, in the float32 fallback", metrics, recipe)
    for name, source in external.items():
        checks += _floors(name, source.metrics, recipe)
    return Verdict(outcome="passed" if all(check.passed for check in checks) else "failed", checks=checks)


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
    """A floor is checked wherever the source has enough patients to measure it."""
    two_class = len(recipe.classes) == 2 and not recipe.multi_label
    classes = [recipe.classes[case_index(recipe.classes)]] if two_class else recipe.classes
    for name, floor in recipe.gate.floors.items():
        if name in metrics.overall:
            measured = {name.replace("_", " "): metrics.overall[name]}
        else:
            measured = {f"{name} for {label}": metrics.classes[label].metrics[name] for label in classes}
        for what, estimate in measured.items():
            if estimate:
                met = estimate.value >= floor
                text = f"{where}: {what} {estimate.value:.3f} {'meets' if met else 'is below'} the floor of {floor}"
                yield Check(passed=met, text=text)
