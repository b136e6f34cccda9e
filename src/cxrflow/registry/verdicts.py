"""What a model version says of itself in MLflow: its tags, and its description."""

import json
from collections.abc import Mapping

from cxrflow.evaluation.report import Report
from cxrflow.model_version import OVERRIDE
from cxrflow.recipes.schema import Recipe

_TAG_LENGTH = 4000


def tags_of(recipe: Recipe, lineage: Mapping[str, str], report: Report, fingerprint: str) -> dict[str, str]:
    return {
        "recipe": recipe.name,
        "about": _about(recipe, lineage),
        "gate": report.gate.outcome,
        "gate_reason": report.gate.reason[:_TAG_LENGTH],
        "comparison": report.comparison.outcome,
        "comparison_reason": report.comparison.reason[:_TAG_LENGTH],
        "compared_with": str(report.comparison.champion or "none"),
        "classes": json.dumps(recipe.classes),
        "changes_classes": str(report.comparison.changes_classes).lower(),
        "metrics": json.dumps({name: round(value, 4) for name, value in report.figures().items()}),
        "headline": report.headline()[:_TAG_LENGTH],
        "data_version": lineage["data_version"],
        "code_version": lineage["code_version"],
        "fingerprint": fingerprint,
    }


def _about(recipe: Recipe, lineage: Mapping[str, str]) -> str:
    return " ".join(filter(None, [recipe.description, *map(lineage.get, ("stand_ins", "origin"))]))[:_TAG_LENGTH]


def description_of(recipe: Recipe, lineage: Mapping[str, str], report: Report) -> str:
    """Markdown, which is how the MLflow UI shows it."""
    paragraphs = [
        _plain(_about(recipe, lineage)[:500]),
        f"**Test data:** {_plain(report.headline()[:500])}.",
        f"**Gate {report.gate.outcome}:** {_plain(report.gate.reason[:1500])}.",
        f"**Comparison {report.comparison.outcome}:** {_plain(report.comparison.reason[:1000])}.",
        f"**Audit:** {_plain(report.audit.findings[0][:1000])}",
    ]
    needs = ["failed the gate"] * (report.gate.outcome == "failed")
    needs += ["changes the set of classes"] * report.comparison.changes_classes
    if needs:
        paragraphs.append(
            f"**Needs an override.** This version {' and '.join(needs)}, so the endpoint serves it only if it has "
            f"the tag `{OVERRIDE}` = `true`. Add that here, or use `cxrflow promote --force`."
        )
    return "\n\n".join([*paragraphs, "The model card is `card.html`, among the artifacts of the source run."]).strip()


def _plain(text: str) -> str:
    """Class and site names are the user's, and must not turn into links or markup."""
    return "".join(f"&#{ord(char)};" if char in "\\`*_[]<>&!" else char for char in text)
