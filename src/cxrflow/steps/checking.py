"""Ingest and validate alone, with a report, for `cxrflow data check`."""

from pathlib import Path

from cxrflow.data import versions
from cxrflow.data.adding import version_for
from cxrflow.data.expectations import Validation, check_manifest
from cxrflow.data.manifest import Manifest
from cxrflow.data.report import write_data_report
from cxrflow.data.selection import build_manifest
from cxrflow.files import whole_folder
from cxrflow.recipes.schema import Recipe
from cxrflow.workspace import Workspace


def check_data(workspace: Workspace, recipe: Recipe | None) -> tuple[Manifest, Validation, Path]:
    version = versions.required(version_for(workspace, [recipe] if recipe else []))
    manifest = build_manifest(workspace, version, versions.listing(workspace, version), recipe)
    if recipe:
        from cxrflow.steps.validate import check

        validation = check(workspace, recipe, manifest)
    else:
        validation = check_manifest(manifest, None)
    folder = workspace.state / "checks" / (f"recipe-{recipe.name}" if recipe else "all")
    with whole_folder(folder) as scratch:
        write_data_report(scratch, manifest, validation, recipe, workspace.data)
    return manifest, validation, folder / "report.html"
