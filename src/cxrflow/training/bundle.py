"""From a fold to a bundle: the network, and everything that is fitted on validation data to ship with it."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import BaseModel

from cxrflow import progress
from cxrflow.data.cache.images import Images
from cxrflow.data.manifest import Fold
from cxrflow.data.splitting.groups import anchors
from cxrflow.imaging.phantom import phantom
from cxrflow.imaging.statistics import STATISTICS, Histogram
from cxrflow.inference import bundle
from cxrflow.inference.calibration import Floats
from cxrflow.inference.heads import save_head
from cxrflow.inference.predictor import Scorer, golden_answers
from cxrflow.recipes.schema import Head, Recipe
from cxrflow.training.embedding import embedder_for
from cxrflow.training.examples import examples_of
from cxrflow.training.guard import place_guard
from cxrflow.training.history import Epoch
from cxrflow.training.network import place_network
from cxrflow.training.networks.weights import pinned
from cxrflow.training.precision import Candidate, Fitting

BUNDLE, PLOTS = "bundle", "plots"


class Training(BaseModel, frozen=True):
    history: list[Epoch]
    facts: dict[str, str]
    real_negatives: int | None  # That the input guard learned from, if it was trained here.
    summary: str


def train_bundle(
    fold: Fold,
    recipe: Recipe,
    images: Images,
    out: Path,
    cache: Path,
    key: bytes,
    on_epoch: Callable[[int, Epoch], None] = lambda *_: None,
) -> Training:
    """Write the bundle, and any plots, under `out`. `key` is behind its hashes of the patients that it learned from."""
    recipe, folder = pinned(recipe), out / BUNDLE
    folder.mkdir(parents=True)
    train, validation = examples_of(fold, recipe, images.prepared)
    network = place_network(recipe, train, validation, folder, cache, on_epoch)
    own, embedder = network.head, embedder_for(recipe)
    fitting = Fitting(recipe, train, validation, folder, out / PLOTS, cache)
    exact = fitting.candidate("float32", own, embedder)
    if embedder and not fitting.is_served_alike(exact):
        progress.note("the GPU's features give other answers than OpenVINO's, so they are made again on the CPU")
        exact, embedder = fitting.candidate("float32", own), None
    fast, why = fitting.faster_than(exact, own)
    real_negatives = place_guard(recipe, fold, images.thumbnails, folder, cache)
    _seal(recipe, fold, exact, fast, folder, key)

    summary = network.summary
    if not own:
        cached = len({*train.hashes, *validation.hashes}) - exact.embedded
        summary += f"; {(recipe.head or Head()).kind} head ({exact.embedded:,} images embedded, {cached:,} cached)"
    return Training(
        history=network.history,
        facts={"trained_on": f"{'GPU' if embedder else 'CPU'}, float32", **network.facts, "precision_rule": why},
        real_negatives=real_negatives,
        summary=summary + (f"; {fast.precision}" if fast else ""),
    )


def drift_reference(rows: pd.DataFrame, probabilities: Floats) -> dict[str, Histogram]:
    """What an endpoint holds its images and its answers against."""
    return {name: Histogram.of(rows[name]) for name in STATISTICS} | {bundle.SCORE: Histogram.of(probabilities[:, 0])}


def _seal(recipe: Recipe, fold: Fold, exact: Candidate, fast: Candidate | None, folder: Path, key: bytes) -> None:
    """Write the heads, and the index that makes the folder a bundle."""
    golden = np.stack([phantom(patient, opacity=patient % 2 == 0) for patient in range(4)])
    np.save(folder / bundle.GOLDEN, golden)
    np.save(folder / bundle.SEEN, np.unique(bundle.keyed_hashes(key, anchors(fold.learned_from()))))

    def answers(candidate: Candidate, head: str) -> list[list[float]]:
        save_head(candidate.head, folder / head)
        scorer = Scorer(folder, recipe.preprocess.size, candidate.precision)
        return list(golden_answers(scorer, golden, recipe.preprocess).tolist())

    bundle.Bundle(
        classes=recipe.classes,
        labels=recipe.labels,
        preprocess=recipe.preprocess,
        calibration=exact.calibration,
        golden=answers(exact, bundle.HEAD),
        fast=bundle.Fast(precision=fast.precision, calibration=fast.calibration, golden=answers(fast, bundle.FAST_HEAD))
        if fast
        else None,
        reference=drift_reference(fold.used("train", "validation"), (fast or exact).probabilities),
        patient_ids=sorted({source.patient_ids for source in recipe.sources if source.patient_ids}),
        key_id=bundle.key_id(key),
        files={},
    ).write(folder)
