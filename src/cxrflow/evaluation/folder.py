"""Scoring a bundle on a labelled folder, less whatever in it the model has learned from."""

import re
from collections import Counter
from pathlib import Path

import pandas as pd
from pydantic import BaseModel

from cxrflow.data import reasons
from cxrflow.data.cache.images import Loader
from cxrflow.data.manifest import Manifest
from cxrflow.data.selection import build_manifest
from cxrflow.data.sources import read_source
from cxrflow.data.sources.files import SourceFiles
from cxrflow.data.splitting.duplicates import find_copies
from cxrflow.data.splitting.folds import make_fold
from cxrflow.errors import CxrflowError, UsageError
from cxrflow.evaluation.metrics import Metrics, measure
from cxrflow.evaluation.scoring import answer, learned_groups, predictions_table
from cxrflow.files import whole_file
from cxrflow.inference.bundle import has_seen
from cxrflow.inference.predictor import Predictor
from cxrflow.recipes.schema import NAME_PATTERN, Recipe, Source
from cxrflow.tables import read_predictions, write_frame


class FolderScore(BaseModel, frozen=True):
    images: int
    left_out: dict[str, int]
    overlap: int | None  # Images whose patient or picture the model learned from. None if that is unknown.
    split_by_study: int = 0
    headline: str | None = None
    primary: str
    metrics: Metrics | None = None
    predictions: Path | None = None

    @property
    def table(self) -> pd.DataFrame:
        """Each image's answer."""
        return read_predictions(self.predictions) if self.predictions else pd.DataFrame()

    def __repr__(self) -> str:
        return f"{self.images:,} images, {self.overlap} of them learned from: {self.headline or 'none scored'}"

    __str__ = __repr__


def score_folder(
    predictor: Predictor,
    files: SourceFiles,
    patient_ids: str | None,
    primary: str,
    cache: Path,
    key: bytes,
    table: Path,
) -> FolderScore:
    """Each image's answer is written to `table`."""
    if patient_ids and not re.fullmatch(NAME_PATTERN, patient_ids):
        raise UsageError("--patient-ids takes a name of letters, digits, dots and dashes")
    bundle, folder = predictor.bundle, files.root
    read_source(files, str(folder))  # Unlike a source, it has not been through `data add`.
    recipe = Recipe.model_construct(
        name="evaluate",
        model="evaluate",
        classes=bundle.classes,
        labels=bundle.labels,
        multi_label=bundle.calibration.multi_label,
        sources=(Source(name="folder", external=True, patient_ids=patient_ids),),
    )
    fold = make_fold(build_manifest({"folder": files}, recipe, cache, key), recipe)
    used, left_out = fold.used(), dict(Counter(fold.rows["left_out"].dropna()).most_common())
    if used.empty:
        causes = ", ".join(f"{reason}: {count}" for reason, count in left_out.items())
        raise CxrflowError(f"{folder} has no image of {' or '.join(bundle.classes)} ({causes})")

    learned = learned_groups_and_copies(predictor, fold, cache, key)
    fresh = used[~used["group"].isin(learned or ())]
    images = Loader(files.root.parent, cache).of_rows(fresh, bundle.preprocess)
    answers = answer(predictor, fold, fresh, images, cache)
    found = FolderScore(
        images=len(used),
        left_out=left_out | ({reasons.REFUSED: len(answers.refused)} if len(answers.refused) else {}),
        overlap=None if learned is None else len(used) - len(fresh),
        split_by_study=used["by_study"].sum(),
        primary=primary,
    )
    if answers.rows.empty:
        return found
    with whole_file(table) as scratch:
        write_frame(scratch, predictions_table(answers, predictor))
    metrics = measure(answers.statistics(), bundle.classes)
    headline = metrics.headline(primary, recipe.multi_label)
    return found.model_copy(update={"metrics": metrics, "headline": headline, "predictions": table})


def learned_groups_and_copies(predictor: Predictor, manifest: Manifest, cache: Path, key: bytes) -> set[str] | None:
    if (groups := learned_groups(predictor, manifest, key)) is None:
        return None
    rows = manifest.rows
    # Unless told whose ids these are, take a patient for known under any of the model's sets of ids.
    for name in predictor.bundle.patient_ids:
        renamed = rows.assign(patient=rows["patient"].str.replace("^/", f"{name}/", regex=True))
        groups |= learned_groups(predictor, Manifest(manifest.header, renamed), key) or set()
    # A resized or re-encoded copy has another hash, but the cache knows the images that runs have used.
    grouped = rows[rows["group"].notna()]
    exposures = pd.Series(find_copies(grouped["hash"], cache, grouped.loc[grouped["republished"], "hash"]))
    learned = exposures[has_seen(predictor.folder, key, "image:" + exposures.index)]
    return groups | set(grouped.loc[grouped["hash"].map(exposures).isin(learned), "group"])
