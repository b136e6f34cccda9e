"""Register: every evaluated bundle becomes a version. Only its verdicts decide which alias it gets."""

import shutil
import tempfile
from pathlib import Path

from cxrflow.evaluation import card
from cxrflow.evaluation.report import Report
from cxrflow.files import whole_folder
from cxrflow.home import Home
from cxrflow.inference.bundle import Bundle, keep_only_float32
from cxrflow.model_version import Version
from cxrflow.recipes.schema import Recipe
from cxrflow.registry.champions import record_champion
from cxrflow.registry.description import run_page
from cxrflow.registry.pages import update_pages_or_note
from cxrflow.registry.promotion import promote, served_version
from cxrflow.registry.publishing import find_complete, make_challenger, publish
from cxrflow.registry.runs import Run
from cxrflow.registry.verdicts import description_of, tags_of
from cxrflow.registry.versions import find_by_fingerprint
from cxrflow.steps.results import report_result, reports_folder
from cxrflow.steps.train import Trained
from cxrflow.training.bundle import BUNDLE

_PROMOTED_ON = {"never": (), "better": ("better",), "no-worse": ("better", "no-worse")}


def register(home: Home, recipe: Recipe, out: Path, model: Path, evaluation: Path) -> str:
    """Safe to repeat: a second attempt finds the first one's version, and finishes what it left."""
    trained, report = Trained.read(model), Report.read(evaluation)
    with Run(home, trained.run_id).failing_on_error() as run:
        # Validate could not see the weights, and so could not end this run.
        if (done := find_complete(home, recipe.model, trained.fingerprint)) and done.run_id != run.id:
            run.finish()
            report_result(home, recipe, done, out, registered=False)
            return f"nothing has changed since {done}, so nothing is registered"
        version = find_by_fingerprint(home, recipe.model, trained.fingerprint) or _publish(
            run, recipe, model / BUNDLE, trained, report
        )
        standing = _set_aliases(home, recipe, version)
        update_pages_or_note(home, recipe.model)
        _number_card(Run(home, version.run_id), version)
        reports = reports_folder(home, version)
        if version.run_id == run.id or not reports.exists():
            with whole_folder(reports) as scratch:
                shutil.copytree(evaluation, scratch, dirs_exist_ok=True)
                card.set_version(scratch / card.FILE, version.number)
        for run_id in {run.id, version.run_id}:
            Run(home, run_id).finish()
    report_result(home, recipe, version, out, registered=True)
    return f"{version}{standing}"


def _publish(run: Run, recipe: Recipe, bundle: Path, trained: Trained, report: Report) -> Version:
    with tempfile.TemporaryDirectory() as scratch:
        # Evaluate may have run on another kind of processor than train. What it could not score is not served.
        if report.precision == "float32" and Bundle.read(bundle).fast:
            keep_only_float32(bundle := Path(shutil.copytree(bundle, Path(scratch) / "bundle")))
        tags = tags_of(recipe, trained.lineage, report, trained.fingerprint)
        description = description_of(recipe, trained.lineage, report, run_page(run.home, run.id))
        return publish(run, recipe.model, bundle, tags, description)


def _number_card(run: Run, version: Version) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        (path := Path(scratch) / card.FILE).write_bytes(run.read_file(card.FILE))
        card.set_version(path, version.number)
        run.log_files(path)


def _set_aliases(home: Home, recipe: Recipe, version: Version) -> str:
    champion = record_champion(home, recipe.model).champion
    if champion and champion.number == version.number:
        return " is the champion"
    if version.gate != "passed":
        return ", with no alias: it failed the gate"
    if version.tags["comparison"] == "worse":
        return ", with no alias: it is worse than the champion"
    make_challenger(home, version)
    if version.tags["comparison"] not in _PROMOTED_ON[recipe.gate.promote]:
        return " is the challenger"
    served = served_version(home, recipe.model) if champion else None
    if not served or str(served.number) != version.tags["compared_with"]:
        return " is the challenger; it was not promoted, because the champion changed after the comparison"
    promote(home, version.name, version.number)
    return " is the new champion"
