"""A bundle's answers for rows of a manifest, through the predictor that will serve it."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from cxrflow.data.manifest import Manifest
from cxrflow.data.split import anchors
from cxrflow.evaluation.metrics import Scored
from cxrflow.imaging.radiograph import Grey
from cxrflow.inference.bundle import has_seen
from cxrflow.inference.features import Features
from cxrflow.inference.predictor import Predictor
from cxrflow.tables import write_csv


def score(
    predictor: Predictor,
    manifest: Manifest,
    rows: pd.DataFrame,
    load: Callable[[str], Grey],
    cache: Path,
    title: str,
    alteration: str = "",
) -> Scored:
    """`load` gives an image's prepared pixels, and `alteration` names any change that it makes to them.

    Columns are in the manifest's order of classes, whatever the bundle's.
    """
    features = Features(predictor.scorer.network, predictor.bundle.preprocess, cache, alteration)
    logits = predictor.scorer.head(features.of(list(rows["hash"]), load, title))
    probabilities = predictor.bundle.calibration.probabilities(logits)
    decisions = predictor.bundle.calibration.decisions(probabilities)
    order = [predictor.bundle.classes.index(name) for name in manifest.header.classes]
    return Scored(manifest.targets(rows), probabilities[:, order], decisions[:, order], manifest.header.multi_label)


def learned_groups(predictor: Predictor, manifest: Manifest, key: bytes) -> set[str] | None:
    """The groups that hold any patient or image which the model learned from. None if that cannot be known."""
    rows = manifest.rows[manifest.rows["group"].notna()]
    ties = anchors(rows)
    seen = has_seen(predictor.folder, key, ties)
    return None if seen is None else set(rows["group"].loc[ties.index[seen]])


def write_predictions(path: Path, rows: pd.DataFrame, scored: Scored, predictor: Predictor) -> None:
    """For error analysis. It names files and patients, so it never goes to MLflow."""
    classes = np.array(predictor.bundle.classes)
    table = rows[["file", "source", "patient", "group", "split", "view", "age", "sex", "site"]].assign(
        truth=["|".join(labels) for labels in rows["labels"]],
        answer=["|".join(classes[called]) for called in scored.decisions],
        uncertain=predictor.bundle.calibration.uncertain(scored.probabilities),
        **{f"p({name})": scored.probabilities[:, at].round(6) for at, name in enumerate(classes)},
    )
    with path.open("w", newline="", encoding="utf-8") as stream:
        write_csv(stream, list(table.columns), table.itertuples(index=False))
