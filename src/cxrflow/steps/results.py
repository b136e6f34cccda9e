"""What a run tells its caller about one recipe."""

from pathlib import Path

from cxrflow import progress
from cxrflow.files import write_json
from cxrflow.home import Home
from cxrflow.model_version import Version
from cxrflow.recipes.schema import Recipe
from cxrflow.steps.running import RESULT


def reports_folder(home: Home, version: Version) -> Path:
    return home.state / "reports" / version.name / str(version.number)


def report_result(home: Home, recipe: Recipe, version: Version, out: Path, registered: bool) -> None:
    """When nothing was registered, the verdicts are those of the version that the run equals."""
    card = reports_folder(home, version) / "card.html"
    result = {
        "recipe": recipe.name,
        "model": recipe.model,
        "version": version.number if registered else None,
        "same_as": None if registered else version.number,
        "gate": version.gate,
        "gate_reason": version.tags["gate_reason"],
        "comparison": version.tags["comparison"],
        "comparison_reason": version.tags["comparison_reason"],
        "metrics": version.metrics,
        "headline": version.headline,
        "report": str(card) if card.exists() and not home.settings.stateless else f"runs:/{version.run_id}/card.html",
    }
    write_json(out / RESULT, result)
    progress.emit("result", result=result)
