"""The shortcut audit: could the score have been had without looking at the lungs?"""

from collections.abc import Mapping

from pydantic import BaseModel

from cxrflow.evaluation.comparison import Difference, difference
from cxrflow.evaluation.metrics import Estimate, Statistics, overall_estimate, spelled
from cxrflow.recipes.schema import Recipe

GIVES_AWAY = 0.9  # ROC AUC of source and site alone, for any one class.
SUSPICIOUS = 0.8  # ROC AUC of a probe.

TITLES = {
    "model": "The model",
    "blanked": "The model, with the lungs blanked out",
    "border": "The image border alone",
    "thumbnail": "A 16 x 16 thumbnail",
    "metadata": "Source, site, view and age alone",
    "source": "Source and site alone",
}
MUST_BEAT = ("border", "metadata")


class Probe(BaseModel, frozen=True):
    balanced_accuracy: Estimate | None
    roc_auc: Estimate | None
    lead: Difference | None  # The model's, over this probe.


class Audit(BaseModel, frozen=True):
    probes: dict[str, Probe]
    given_away: list[str]  # The classes that source alone identifies.
    flagged: bool
    findings: list[str]


def probe_results(model: Statistics, others: Mapping[str, Statistics], recipe: Recipe) -> dict[str, Probe]:
    # Plain accuracy would flatter a model against probes that are trained with balanced classes.
    metric = "roc_auc" if recipe.gate.primary == "roc_auc" else "balanced_accuracy"
    groups = model.resamples.counts.shape[1]
    return {
        name: Probe(
            balanced_accuracy=overall_estimate(probe, "balanced_accuracy"),
            roc_auc=overall_estimate(probe, "roc_auc"),
            lead=difference(spelled(metric), model.overall(metric), probe.overall(metric), groups),
        )
        for name, probe in {"model": model, **others}.items()
    }


def strongest(first: Mapping[str, Probe], second: Mapping[str, Probe]) -> dict[str, Probe]:
    """Of two attempts at each probe, the one that the model leads by less."""

    def lead(probe: Probe) -> float:
        return probe.lead.low if probe.lead else 0

    return {name: min(probe, second.get(name, probe), key=lead) for name, probe in first.items()}


def audit(model: Statistics, others: Mapping[str, Statistics], recipe: Recipe) -> Audit:
    probes = probe_results(model, others, recipe)
    by_source = others["source"].by_class("roc_auc")[0]
    given_away = [name for name, area in zip(recipe.classes, by_source, strict=True) if area >= GIVES_AWAY]

    def strong(name: str) -> str | None:
        area, balanced = probes[name].roc_auc, probes[name].balanced_accuracy
        if area and balanced and area.value >= SUSPICIOUS:
            return f"{balanced.value:.0%} balanced accuracy, ROC AUC {area.value:.2f}"
        return None

    findings = []
    if given_away:
        findings.append(
            f"The data is confounded: the source alone tells which images are {' or '.join(given_away)}. A model "
            "can score well by recognising the hospital, so no test figure is evidence. Add cases and controls "
            "from the same hospitals, or an external source that has both."
        )
    elif score := strong("metadata"):
        findings.append(
            f"Source, site, view and age predict the label without any pixels ({score}). Add controls that "
            "match the cases in these."
        )
    if score := strong("border"):
        findings.append(
            f"The border alone, where there is little or no lung, predicts the label ({score}). The classes "
            "differ in markers, framing or processing. Add images of every class from the same machines, "
            "exported in the same way."
        )
    if score := strong("blanked"):
        findings.append(
            f"With the lungs blanked out the model still tells the classes apart ({score}), so part of what it "
            "uses lies outside them."
        )
    flagged = bool(findings)
    if probes["model"].roc_auc is None:
        findings.append("The test data is too small to audit. Add patients.")
    elif not flagged:
        findings.append(
            "No shortcut found: the border, the metadata and the model with the lungs blanked out all stay "
            f"below a ROC AUC of {SUSPICIOUS}."
        )
    if score := strong("thumbnail"):
        findings.append(
            f"A 16 x 16 thumbnail predicts the label ({score}). Widespread disease shows at that size, and so "
            "do build and exposure, so this alone proves no shortcut."
        )
    return Audit(probes=probes, given_away=given_away, flagged=flagged, findings=findings)
