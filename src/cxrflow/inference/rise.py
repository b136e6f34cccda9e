"""RISE saliency (Petsiuk, Das and Saenko): hide random parts of the image, and see which ones matter."""

from collections.abc import Callable, Iterable
from typing import Any

import cv2
import numpy as np
from scipy.special import logsumexp

from cxrflow.imaging.radiograph import Grey, stretch, to_bytes
from cxrflow.imaging.transforms import field_of_view
from cxrflow.inference.calibration import Floats
from cxrflow.inference.predictor import Predictor
from cxrflow.recipes.schema import Preprocess

MASKS = 1000
CELLS = 8
SHOWN_AT = 768

Mapper = Callable[[Callable[[Any], Any], Any], Iterable[Any]]


def explained_class(answer: dict[str, Any]) -> str:
    return str(answer.get("label") or max(answer["probabilities"], key=answer["probabilities"].get))


def saliency(predictor: Predictor, pixels: Grey, label: str, masks: int = MASKS, mapper: Mapper = map) -> Floats:
    """For each prepared pixel, 0 to 1: how much showing it raises the log-odds of `label`."""
    size, at = len(pixels), predictor.bundle.classes.index(label)
    cell = -(-size // CELLS)
    random = np.random.default_rng(0)
    grids = (random.random((masks, CELLS + 1, CELLS + 1)) < 0.5).astype(np.float32)
    shifts = random.integers(cell, size=(masks, 2))

    def mask(number: int) -> Floats:
        top, left = shifts[number]
        smooth = cv2.resize(grids[number], ((CELLS + 1) * cell,) * 2, interpolation=cv2.INTER_LINEAR)
        return np.asarray(smooth[top : top + size, left : left + size])

    def log_odds(number: int) -> float:
        logits = predictor.scorer((pixels * mask(number)).astype(np.uint8))
        others = 0 if predictor.bundle.calibration.multi_label else logsumexp(np.delete(logits, at))
        return float(logits[at] - others)

    scores = np.fromiter(mapper(log_odds, range(masks)), np.float32)
    # Centred scores take out the noise of how often each pixel happened to be shown.
    total = np.zeros((size, size), np.float32)
    for number, score in enumerate(scores - scores.mean()):
        total += score * mask(number)
    return stretch(total.clip(0))


def for_display(full: Grey) -> Grey:
    scale = SHOWN_AT / max(full.shape)
    shape = [max(1, round(side * scale)) for side in full.shape[::-1]]
    return np.asarray(cv2.resize(full, shape, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC))


def overlay(shown: Grey, saliency: Floats, steps: Preprocess) -> Grey:
    """The X-ray in BGR, coloured where it matters and left grey elsewhere."""
    weights = np.zeros(shown.shape, np.float32)
    seen = weights[field_of_view(shown, steps).within(shown.shape)]
    seen[:] = cv2.resize(saliency.astype(np.float32), seen.shape[::-1], interpolation=cv2.INTER_LINEAR)
    colours = cv2.applyColorMap(to_bytes(0.25 + 0.7 * weights), cv2.COLORMAP_INFERNO)
    cover = (0.65 * weights)[..., None]
    return to_bytes((shown[..., None] * (1 - cover) + colours * cover) / 255)


def png(picture: Grey) -> bytes:
    return bytes(cv2.imencode(".png", picture)[1])
