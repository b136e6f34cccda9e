"""A bundle's answers for rows of a manifest, through the predictor that will serve it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from cxrflow.data.cache.features import Features, by_block
from cxrflow.data.cache.images import Images
from cxrflow.data.manifest import Manifest
from cxrflow.data.splitting.groups import anchors
from cxrflow.evaluation.bootstrap import Resamples
from cxrflow.evaluation.guard_trials import refusals
from cxrflow.evaluation.metrics import Scored, Statistics
from cxrflow.imaging.radiograph import Grey
from cxrflow.inference.bundle import has_seen
from cxrflow.inference.calibration import Floats
from cxrflow.inference.predictor import Predictor


@dataclass(frozen=True)
class Answers:
    """Of the images that the endpoint would answer. The others are `refused`."""

    rows: pd.DataFrame
    scored: Scored
    refused: pd.DataFrame

    def among(self, which: pd.Series) -> "Answers":
        return Answers(self.rows[which], self.scored[which.to_numpy(bool)], self.refused[:0])

    def statistics(self) -> Statistics:
        return Statistics(self.scored, Resamples(self.rows["group"]))


def answer(
    predictor: Predictor, manifest: Manifest, rows: pd.DataFrame, images: Images, cache: Path, title: str = "scoring"
) -> Answers:
    refused = refusals(predictor.guard, rows, images.thumbnails)
    admitted = rows[~refused]
    return Answers(admitted, score(predictor, manifest, admitted, images.prepared.one, cache, title), rows[refused])


def score(
    predictor: Predictor,
    manifest: Manifest,
    rows: pd.DataFrame,
    load: Callable[[str], Grey],
    cache: Path,
    title: str,
    alteration: str = "",
) -> Scored:
    """Columns are in the manifest's order of classes, whatever the bundle's."""
    logits = logits_of(predictor, rows, load, cache, title, alteration)
    probabilities = predictor.bundle.calibration.probabilities(logits)
    decisions = predictor.bundle.calibration.decisions(probabilities)
    order = [predictor.bundle.classes.index(name) for name in manifest.header.classes]
    return Scored(manifest.targets(rows), probabilities[:, order], decisions[:, order], manifest.header.multi_label)


def logits_of(
    predictor: Predictor, rows: pd.DataFrame, load: Callable[[str], Grey], cache: Path, title: str, alteration: str = ""
) -> Floats:
    """`load` gives an image's prepared pixels, and `alteration` names any change that it makes to them."""
    features = Features(predictor.scorer.network, predictor.bundle.preprocess, cache, alteration)
    return by_block(predictor.scorer.head, features.of(list(rows["hash"]), load, title))


def learned_groups(predictor: Predictor, manifest: Manifest, key: bytes) -> set[str] | None:
    """The groups that hold any patient or image which the model learned from. None if that cannot be known."""
    rows = manifest.rows[manifest.rows["group"].notna()]
    ties = anchors(rows)
    seen = has_seen(predictor.folder, key, ties)
    return None if seen is None else set(rows["group"].loc[ties.index[seen]])


def predictions_table(answers: Answers, predictor: Predictor) -> pd.DataFrame:
    """For error analysis. It names files and patients, so it never goes to MLflow."""
    rows, scored = answers.rows, answers.scored
    classes = np.array(predictor.bundle.classes)
    return rows[["file", "source", "patient", "group", "split", "view", "age", "sex", "site"]].assign(
        truth=["|".join(labels) for labels in rows["labels"]],
        answer=["|".join(classes[called]) for called in scored.decisions],
        uncertain=predictor.bundle.calibration.uncertain(scored.probabilities),
        **{f"p({name})": scored.probabilities[:, at].round(6) for at, name in enumerate(classes)},
        stand_in=rows["stand_in"],
    )
