"""Scoring a version on a labelled folder that is not part of the workspace, for `cxrflow evaluate`."""

import re
from collections import Counter
from pathlib import Path

import pandas as pd
from pydantic import BaseModel

from cxrflow.data.duplicates import find_copies
from cxrflow.data.inventory import take_inventory
from cxrflow.data.manifest import EXTERNAL, Header, Manifest, SourceFacts
from cxrflow.data.pixels import file_hash, prepared_store
from cxrflow.data.selection import count_once, label
from cxrflow.data.split import group_numbers
from cxrflow.errors import CxrflowError, UsageError
from cxrflow.evaluation.bootstrap import Resamples
from cxrflow.evaluation.metrics import Metrics, Statistics, measure
from cxrflow.evaluation.scoring import learned_groups, score, write_predictions
from cxrflow.files import whole_file
from cxrflow.imaging.finding import walk
from cxrflow.inference.bundle import has_seen
from cxrflow.inference.predictor import Predictor
from cxrflow.recipes.schema import NAME_PATTERN, Recipe, Source
from cxrflow.workspace import Workspace


class Appraisal(BaseModel, frozen=True):
    images: int
    left_out: dict[str, int]
    overlap: int | None  # Images whose patient or picture the model learned from. None if that is unknown.
    metrics: Metrics | None = None
    predictions: Path | None = None


def appraise(workspace: Workspace, predictor: Predictor, folder: Path, patient_ids: str | None) -> Appraisal:
    if patient_ids and not re.fullmatch(NAME_PATTERN, patient_ids):
        raise UsageError("--patient-ids takes a name of letters, digits, dots and dashes")
    manifest = _read(workspace, predictor, folder.resolve(), Source(name="folder", patient_ids=patient_ids))
    used = manifest.used()
    left_out = dict(Counter(manifest.rows["left_out"].dropna()).most_common())
    if used.empty:
        reasons = ", ".join(f"{reason}: {count}" for reason, count in left_out.items())
        raise CxrflowError(f"{folder} has no image of {' or '.join(predictor.bundle.classes)} ({reasons})")

    learned = _learned(workspace, predictor, manifest)
    fresh = used[~used["group"].isin(learned or ())]
    found = Appraisal(images=len(used), left_out=left_out, overlap=None if learned is None else len(used) - len(fresh))
    if fresh.empty:
        return found
    paths = {key: folder.resolve().parent / file for key, file in zip(fresh["hash"], fresh["file"], strict=True)}
    store, _ = prepared_store(workspace.cache, predictor.bundle.preprocess, paths)
    scored = score(predictor, manifest, fresh, store.one, workspace.cache, "scoring")
    path = workspace.state / "evaluations" / f"{predictor.folder.name}-{folder.resolve().name}.csv"
    with whole_file(path) as scratch:
        write_predictions(scratch, fresh, scored, predictor)
    metrics = measure(Statistics(scored, Resamples(fresh["group"])), predictor.bundle.classes)
    return found.model_copy(update={"metrics": metrics, "predictions": path})


def _read(workspace: Workspace, predictor: Predictor, folder: Path, source: Source) -> Manifest:
    if not folder.is_dir() or not (files := {file: file_hash(folder / file) for file in walk(folder)}):
        raise CxrflowError(f"{folder} is not a folder of X-rays")
    bundle = predictor.bundle
    recipe = Recipe(
        name="evaluate",
        model="evaluate",
        classes=bundle.classes,
        labels=bundle.labels,
        multi_label=bundle.calibration.multi_label,
        sources=(source,),
    )
    inventory = take_inventory(folder, files, workspace.cache)
    rows = count_once(label(inventory.rows, source, recipe), recipe, workspace.cache)
    rows["group"] = group_numbers(rows[rows["exposure"].notna()]).astype("str")
    rows["split"] = pd.Series(EXTERNAL, rows.index).where(rows["left_out"].isna())
    facts = SourceFacts.of(inventory.layout, rows, external=True)
    header = Header(
        data_version="", classes=bundle.classes, multi_label=recipe.multi_label, sources={source.name: facts}
    )
    return Manifest(header, rows)


def _learned(workspace: Workspace, predictor: Predictor, manifest: Manifest) -> set[str] | None:
    key = workspace.hash_key()
    if (groups := learned_groups(predictor, manifest, key)) is None:
        return None
    # Unless told whose ids these are, take a patient for known under any of the model's sets of ids.
    for name in predictor.bundle.patient_ids:
        renamed = manifest.rows.assign(patient=manifest.rows["patient"].str.replace("^/", f"{name}/", regex=True))
        groups |= learned_groups(predictor, Manifest(manifest.header, renamed), key) or set()
    # A resized or re-encoded copy has another hash, but the workspace knows which images it is a copy of.
    exposures = pd.Series(find_copies([], workspace.cache))
    learned = exposures[has_seen(predictor.folder, key, "image:" + exposures.index)]
    rows = manifest.rows
    return groups | set(rows.loc[rows["hash"].map(exposures).isin(learned), "group"].dropna())
