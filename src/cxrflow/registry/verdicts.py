"""What a model version says of itself from the day that it is registered: its tags, and its description."""

import json
from collections.abc import Mapping

from cxrflow.data.checks.report import OF_RUN
from cxrflow.evaluation import card
from cxrflow.evaluation.report import Report
from cxrflow.model_version import FACTS
from cxrflow.recipes.schema import Recipe
from cxrflow.registry.description import VIEW, plain

_TAG_LENGTH = 4000


def tags_of(recipe: Recipe, lineage: Mapping[str, str], report: Report, fingerprint: str) -> dict[str, str]:
    """The verdicts and the data have tags of their own, and so does what an endpoint of any release decides by."""
    shown = {
        "gate": report.gate.outcome,
        "gate_reason": report.gate.reason,
        "comparison": report.comparison.outcome,
        "comparison_reason": report.comparison.reason,
        "data_version": lineage["data_version"],
    }
    shown = {key: text[:_TAG_LENGTH] for key, text in shown.items()} | {"classes": json.dumps(recipe.classes)}
    if report.comparison.changes_classes:
        shown["changes_classes"] = "true"
    facts = {
        "recipe": recipe.name,
        "about": _about(recipe, lineage)[:_TAG_LENGTH],
        "compared_with": str(report.comparison.champion or "none"),
        "metrics": json.dumps({name: round(value, 4) for name, value in report.figures().items()}),
        "headline": report.headline()[:1000],
        "code_version": lineage["code_version"],
        "fingerprint": fingerprint,
    }
    return shown | {FACTS: json.dumps(facts, ensure_ascii=False)}


def _about(recipe: Recipe, lineage: Mapping[str, str]) -> str:
    return " ".join(filter(None, [recipe.description, *map(lineage.get, ("stand_ins", "origin"))]))


def description_of(recipe: Recipe, lineage: Mapping[str, str], report: Report, run_page: str) -> str:
    """Markdown, which is how the MLflow UI shows it. It leaves room for the status, the monitor and a person."""
    paragraphs = [
        plain(_about(recipe, lineage), 500),
        f"**Test data:** {plain(report.headline(), 200)}.",
        f"**Gate {report.gate.outcome}:** {plain(report.gate.reason, 800)}.",
        f"**Comparison {report.comparison.outcome}:** {plain(report.comparison.reason, 500)}.",
        f"**Audit:** {plain(report.audit.findings[0], 400)}",
        f"**Made from:** recipe {plain(recipe.name, 100)}, data version {plain(lineage['data_version'], 100)}.",
        f"[Model card]({run_page}/artifacts/{card.FILE}?{VIEW}) · [Data report]({run_page}/artifacts/{OF_RUN}?{VIEW})",
    ]
    return "\n\n".join(filter(None, paragraphs))
