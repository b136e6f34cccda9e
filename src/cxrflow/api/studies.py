"""What `new`, `crossval` and `calibrate` do in a workspace. The caller holds its lock."""

import tempfile
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd

from cxrflow import progress
from cxrflow.api.results import CrossValidation, RunResult
from cxrflow.data.checks.expectations import check_fold
from cxrflow.data.manifest import SPLITS
from cxrflow.data.splitting.folds import make_fold
from cxrflow.data.splitting.record import read_record
from cxrflow.data.storage import history, versions
from cxrflow.evaluation.audit import Probe
from cxrflow.evaluation.metrics import Estimate
from cxrflow.files import read_json, whole_folder
from cxrflow.home import Home
from cxrflow.inference.predictor import Predictor
from cxrflow.model_version import Version
from cxrflow.recipes.drafting import SEVERAL, Tally, draft
from cxrflow.recipes.schema import Recipe
from cxrflow.steps.ingest import read_fold, read_manifest, try_network
from cxrflow.steps.running import RESULT, run_step
from cxrflow.tables import write_frame


def draft_recipe(home: Home, name: str, sources: Sequence[str]) -> str:
    manifest = read_manifest(home, None, history.required(versions.snapshot(home)), only=sources)
    rows = make_fold(manifest, None, read_record(home.splits)).used()
    several = rows["labels"].map(len) > 1
    rows = rows if several.mean() >= SEVERAL else rows[~several]  # Exclusive classes cannot learn from those.
    labels = rows[["labels", "group", "split"]].explode("labels")
    images = pd.crosstab(labels["labels"].to_numpy(), labels["split"].to_numpy()).reindex(columns=SPLITS, fill_value=0)
    groups = labels.groupby("labels")["group"].nunique().sort_values(ascending=False)
    tallies = {label: Tally(count, images["train"][label], images.loc[label].min()) for label, count in groups.items()}
    return draft(name, sources, tallies, float(several.mean()))


def cross_validate(home: Home, recipe: Recipe, folds: int | None, with_test: bool) -> CrossValidation:
    from cxrflow.registry.runs import Run
    from cxrflow.steps.lineage import code_version
    from cxrflow.steps.preprocess import loader_for
    from cxrflow.training import crossval
    from cxrflow.training.networks.weights import pinned

    try_network(home, recipe)
    version, recipe = history.required(versions.snapshot(home, [recipe])), pinned(recipe)
    fold, splits = read_fold(home, recipe, version), SPLITS if with_test else SPLITS[:2]
    checked = check_fold(fold, recipe)  # Its problems stop nothing, since data too small for a run is the usual case.
    notes = [*checked.notes, *(f"a run would stop, since {problem}" for problem in checked.problems)]
    for note in notes:
        progress.note(note)
    found, table = crossval.cross_validate(fold, recipe, loader_for(home, fold), folds, splits)

    primary, pooled = recipe.gate.primary, found.pooled
    folder = home.state / "crossval" / f"{recipe.name}-{datetime.now(UTC):%Y%m%d-%H%M%S}"
    with whole_folder(folder) as scratch:
        (scratch / "crossval.json").write_text(found.model_dump_json(indent=2), encoding="utf-8")
        write_frame(scratch / "predictions.csv", table)
    estimates = {name: figure for name, figure in pooled.metrics.led_by(primary).items() if figure}
    tags = {"kind": "crossval", "recipe": recipe.name, "data_version": version, "code_version": code_version()}
    with Run.start(home, f"{recipe.name} crossval", tags).failing_on_error() as run:
        how = {"by": "patient" if folds else "site", "folds": len(found.folds), "with_test": with_test}
        run.log_parameters({**recipe.model_dump(mode="json"), "crossval": how})
        run.log_metrics({f"crossval/{name}": figure.value for name, figure in estimates.items()})
        for step, of_fold in enumerate(found.folds.values(), 1):
            run.log_metrics({f"fold/{name}": got.value for name, got in of_fold.metrics.overall.items() if got}, step)
        run.log_files(folder / "crossval.json")
        run.finish()

    def of_fold_row(figures: crossval.Figures) -> dict[str, float | None]:
        metrics, probes = figures.metrics, figures.audit.probes
        row = {"images": metrics.images, "groups": metrics.groups, **_columns(metrics.led_by(primary))}
        return row | {f"{name}_roc_auc": _of_probe(probes[name])["roc_auc"] for name in probes if name != "model"}

    return CrossValidation(
        recipe=recipe.name,
        headline=pooled.metrics.headline(primary, recipe.multi_label),
        metrics={name: figure.value for name, figure in estimates.items()},
        intervals={name: (figure.low, figure.high) for name, figure in estimates.items()},
        folds=_frame("fold", {name: of_fold_row(part) for name, part in found.folds.items()}),
        classes=_frame("class", {name: _columns(of.metrics) for name, of in pooled.metrics.classes.items()}),
        probes=_frame("probe", {name: _of_probe(probe) for name, probe in pooled.audit.probes.items()}),
        findings=pooled.audit.findings,
        notes=notes,
        predictions=table,
        folder=folder,
        run_id=run.id,
    )


def _columns(estimates: dict[str, Estimate | None]) -> dict[str, float | None]:
    return {
        name + suffix: getattr(found, part) if found else None
        for name, found in estimates.items()
        for part, suffix in (("value", ""), ("low", "_low"), ("high", "_high"))
    }


def _of_probe(probe: Probe) -> dict[str, float | None]:
    return _columns({"balanced_accuracy": probe.balanced_accuracy, "roc_auc": probe.roc_auc})


def _frame(index: str, rows: dict[str, dict[str, float | None]]) -> pd.DataFrame:
    return pd.DataFrame.from_dict(rows, orient="index").apply(pd.to_numeric).rename_axis(index)


def calibrate(
    home: Home, version: Version, original: Predictor, source: str, patient_ids: str | None, changes: list[str]
) -> RunResult:
    from cxrflow.steps.calibrate import calibrate, calibration_recipe

    recipe, began = calibration_recipe(home, version, source, patient_ids, changes), time.monotonic()
    data_version = history.required(versions.snapshot(home, [recipe]))
    with tempfile.TemporaryDirectory(dir=home.cache, prefix=".partial-") as scratch:
        made, judged, registered = (Path(scratch) / name for name in ("calibrate", "evaluate", "register"))
        made.mkdir()
        summary = calibrate(home, recipe, made, version, original, data_version)
        progress.emit("done", recipe=recipe.name, step="calibrate", summary=summary, seconds=time.monotonic() - began)
        run_step(home, "evaluate", recipe, judged, checked=made, pixels=made, model=made)
        run_step(home, "register", recipe, registered, model=made, evaluation=judged)
        return RunResult(**read_json(registered / RESULT))
