"""Simple models that cannot see disease. What they score is what the data gives away."""

import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from cxrflow.data.store import Store
from cxrflow.evaluation.metrics import Scored
from cxrflow.evaluation.slices import age_bands
from cxrflow.imaging.lungs import Box
from cxrflow.imaging.radiograph import Grey
from cxrflow.imaging.transforms import resize
from cxrflow.inference.calibration import Floats

SIZE = 16
RINGS = 2
FOLDS = 5
MAX_IMAGES = 20_000


def blank_centre(pixels: Grey, shown: Box) -> Grey:
    """Leave the model only what the border probe sees. `pixels` is the part of the image that is `shown`."""

    def in_border(start: float, end: float) -> np.ndarray:
        places = start + (end - start) * (np.arange(len(pixels)) + 0.5) / len(pixels)
        return np.asarray(np.abs(places - 0.5) > 0.5 - RINGS / SIZE)

    border = in_border(shown.top, shown.bottom)[:, None] | in_border(shown.left, shown.right)
    return np.where(border, pixels, np.uint8(round(float(pixels[border].mean())) if border.any() else 128))


def run_probes(
    learn: pd.DataFrame, learned: Floats, score: pd.DataFrame, targets: Floats, thumbnails: Store, multi_label: bool
) -> dict[str, Scored]:
    """Fit each probe on `learn`, whose targets are `learned`, and let it answer for `score`."""
    # Rows are in the order of their hashes, so the first are a random sample.
    learn, learned = learn[:MAX_IMAGES], learned[:MAX_IMAGES]
    rows = pd.concat([learn, score], ignore_index=True)
    tiny = np.stack([resize(thumbnails.one(key), SIZE) for key in rows["hash"]]).astype(np.float32)
    facts = rows[["source", "site", "view"]].assign(age=age_bands(rows)).astype(object).fillna("unknown")

    def categories() -> OneHotEncoder:
        return OneHotEncoder(handle_unknown="ignore")

    features: dict[str, tuple[np.ndarray, Callable[[], object], float]] = {
        "border": (tiny[:, _border(SIZE, RINGS)], StandardScaler, 0.1),
        "thumbnail": (tiny.reshape(len(tiny), -1), StandardScaler, 0.1),
        "metadata": (facts.to_numpy(), categories, 1.0),
        "source": (facts[["source", "site"]].to_numpy(), categories, 1.0),
    }
    probes = {}
    for name, (values, encoder, strength) in features.items():
        known, asked = values[: len(learn)], values[len(learn) :]
        scores = np.full(targets.shape, 0.5)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            for at, column in enumerate(learned.T):
                if {0, 1} <= set(column):
                    model = make_pipeline(encoder(), LogisticRegression(C=strength, class_weight="balanced"))
                    recorded = ~np.isnan(column)
                    scores[:, at] = model.fit(known[recorded], column[recorded]).predict_proba(asked)[:, 1]
        called = scores > 0.5 if multi_label else scores.argmax(axis=1)[:, None] == np.arange(len(scores.T))
        probes[name] = Scored(targets, scores, called, multi_label)
    return probes


def probes_within(rows: pd.DataFrame, targets: Floats, thumbnails: Store, multi_label: bool) -> dict[str, Scored]:
    """The probes, cross-validated by group inside one source.

    An external source has shortcuts of its own, which probes fitted on the training data know nothing of.
    """
    fold = pd.factorize(rows["group"])[0] % FOLDS
    answers: dict[str, Scored] = {}
    for held in (fold == number for number in np.unique(fold)):
        found = run_probes(rows[~held], targets[~held], rows[held], targets[held], thumbnails, multi_label)
        for name, part in found.items():
            empty = Scored(targets, np.zeros(targets.shape), np.zeros(targets.shape, bool), multi_label)
            whole = answers.setdefault(name, empty)
            whole.probabilities[held], whole.decisions[held] = part.probabilities, part.decisions
    return answers


def _border(size: int, margin: int) -> np.ndarray:
    return np.asarray(np.pad(np.zeros((size - 2 * margin,) * 2, bool), margin, constant_values=True))
