"""What a run tells its caller about one recipe."""

import json
from pathlib import Path

from cxrflow import progress
from cxrflow.files import write_json
from cxrflow.recipes.schema import Recipe
from cxrflow.registry.versions import Version
from cxrflow.steps.running import RESULT
from cxrflow.workspace import Workspace


def reports_folder(workspace: Workspace, version: Version) -> Path:
    return workspace.state / "reports" / version.name / str(version.number)


def report_result(workspace: Workspace, recipe: Recipe, version: Version, out: Path, registered: bool) -> None:
    """When nothing was registered, the verdicts are those of the version that the run equals."""
    card = reports_folder(workspace, version) / "card.html"
    result = {
        "recipe": recipe.name,
        "model": recipe.model,
        "version": version.number if registered else None,
        "same_as": None if registered else version.number,
        "gate": version.gate,
        "gate_reason": version.tags["gate_reason"],
        "comparison": version.tags["comparison"],
        "comparison_reason": version.tags["comparison_reason"],
        "metrics": json.loads(version.tags["metrics"]),
        "report": str(card)
        if card.exists() and not workspace.settings.stateless
        else f"runs:/{version.run_id}/card.html",
    }
    write_json(out / RESULT, result)
    progress.emit("result", result=result)
