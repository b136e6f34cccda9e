"""Simple models that cannot see disease. What they score is what the data gives away."""

import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from cxrflow.data.cache.images import Images
from cxrflow.data.cache.store import Store
from cxrflow.evaluation.metrics import Scored
from cxrflow.evaluation.slices import age_bands
from cxrflow.imaging.lungs import lung_mask
from cxrflow.imaging.radiograph import Grey
from cxrflow.imaging.transforms import crop_margin, resize
from cxrflow.inference.calibration import Flags, Floats
from cxrflow.recipes.schema import Preprocess

SIZE = 16
RINGS = 2
FOLDS = 5
MAX_IMAGES = 20_000
BLANKED = "lungs blanked"  # The features of such images are cached under this name.


def outside_lungs(steps: Preprocess, size: int) -> Flags:
    """The border of what the model sees. In a crop the lungs reach into it, and go, but never its corners."""
    border, margin, edge = _border(size), crop_margin(steps), _edge(size)
    return border if margin is None else (border & ~lung_mask(size, margin)) | (edge[:, None] & edge)


def blank_lungs(pixels: Grey, kept: Flags) -> Grey:
    return np.where(kept, pixels, np.uint8(round(float(pixels[kept].mean()))))


def without_lungs(prepared: Store, steps: Preprocess) -> Callable[[str], Grey]:
    """What loads an image with its lungs blanked out."""
    kept = outside_lungs(steps, steps.size)
    return lambda image: blank_lungs(prepared.one(image), kept)


def run_probes(
    train: pd.DataFrame, train_targets: Floats, score: pd.DataFrame, targets: Floats, images: Images, multi_label: bool
) -> dict[str, Scored]:
    """Fit each probe on `train`, and let it answer for `score`."""
    # Rows are in the order of their hashes, so the first are a random sample.
    train, train_targets = train[:MAX_IMAGES], train_targets[:MAX_IMAGES]
    rows = pd.concat([train, score], ignore_index=True)
    tiny = _shrunk(images.thumbnails, rows["hash"]).astype(np.float32)
    border = tiny[:, _border(SIZE)]
    if crop_margin(images.steps) is not None:  # A marker inside the crop is in plain sight of the model.
        cropped = _shrunk(images.prepared, rows["hash"])
        border = np.hstack([border, cropped[:, outside_lungs(images.steps, SIZE)]])
    facts = rows[["source", "site", "view"]].assign(age=age_bands(rows)).astype(object).fillna("unknown")

    def categories() -> OneHotEncoder:
        return OneHotEncoder(handle_unknown="ignore")

    features: dict[str, tuple[np.ndarray, Callable[[], object], float]] = {
        "border": (border, StandardScaler, 0.1),
        "thumbnail": (tiny.reshape(len(tiny), -1), StandardScaler, 0.1),
        "metadata": (facts.to_numpy(), categories, 1.0),
        "source": (facts[["source", "site"]].to_numpy(), categories, 1.0),
    }
    probes = {}
    for name, (values, encoder, strength) in features.items():
        known, asked = values[: len(train)], values[len(train) :]
        scores = np.full(targets.shape, 0.5)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            for at, column in enumerate(train_targets.T):
                if len(asked) and {0, 1} <= set(column):
                    model = make_pipeline(encoder(), LogisticRegression(C=strength, class_weight="balanced"))
                    recorded = ~np.isnan(column)
                    scores[:, at] = model.fit(known[recorded], column[recorded]).predict_proba(asked)[:, 1]
        called = scores > 0.5 if multi_label else scores.argmax(axis=1)[:, None] == np.arange(len(scores.T))
        probes[name] = Scored(targets, scores, called, multi_label)
    return probes


def probes_within(rows: pd.DataFrame, targets: Floats, images: Images, multi_label: bool) -> dict[str, Scored]:
    """The probes, cross-validated by group inside one source.

    An external source has shortcuts of its own, which probes fitted on the training data know nothing of.
    """
    fold = pd.factorize(rows["group"])[0] % FOLDS
    answers: dict[str, Scored] = {}
    for held in (fold == number for number in np.unique(fold)):
        found = run_probes(rows[~held], targets[~held], rows[held], targets[held], images, multi_label)
        for name, part in found.items():
            empty = Scored(targets, np.zeros(targets.shape), np.zeros(targets.shape, bool), multi_label)
            whole = answers.setdefault(name, empty)
            whole.probabilities[held], whole.decisions[held] = part.probabilities, part.decisions
    return answers


def _shrunk(store: Store, keys: pd.Series) -> Grey:
    """By chunks, so that a pod fetches single rows where it needs few of a block."""
    chunks = (store.read(keys.iloc[start : start + 512]) for start in range(0, len(keys), 512))
    return np.stack([resize(image, SIZE) for chunk in chunks for image in chunk])


def _border(size: int) -> Flags:
    return np.asarray(_edge(size)[:, None] | _edge(size))


def _edge(size: int) -> Flags:
    return np.abs((np.arange(size) + 0.5) / size - 0.5) > 0.5 - RINGS / SIZE
