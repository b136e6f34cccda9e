"""A recipe's preprocessing. Training and serving both call `prepare`, so they see the same pixels."""

from collections.abc import Callable, Iterator
from functools import partial

import cv2
import numpy as np

from cxrflow.imaging.lungs import Box, find_lungs
from cxrflow.imaging.radiograph import Grey
from cxrflow.recipes.schema import Preprocess, Step

THUMBNAIL = 64

_MARGINS: dict[Step, float] = {"chest": 0.03, "lungs": -0.06}
_SQUARE = np.ones((3, 3), np.uint8)


def resize(pixels: Grey, size: int) -> Grey:
    return np.asarray(cv2.resize(pixels, (size, size), interpolation=cv2.INTER_AREA))


def thumbnail(pixels: Grey) -> Grey:
    """What duplicates, the input guard, the probes and drift look at, whatever the recipe."""
    return resize(pixels, THUMBNAIL)


def prepare(pixels: Grey, steps: Preprocess) -> Grey:
    *_, (_, last) = stages(pixels, steps)
    return last


def stages(pixels: Grey, steps: Preprocess) -> Iterator[tuple[str, Grey]]:
    """The image after each step. Resizing comes first, so no crop can keep a trace of the source's resolution."""
    yield "resize", (pixels := resize(pixels, steps.size))
    for name in steps.steps:
        yield name, (pixels := _STEPS[name](pixels))
    if steps.equalize:
        yield "equalize", cv2.equalizeHist(pixels)


def field_of_view(pixels: Grey, steps: Preprocess) -> Box:
    """The part of an image, or of its thumbnail, that `prepare` keeps."""
    margin = crop_margin(steps)
    return Box() if margin is None else find_lungs(pixels, margin)


def crop_margin(steps: Preprocess) -> float | None:
    return _MARGINS.get(steps.steps[0]) if steps.steps else None


def otsu(pixels: Grey) -> Grey:
    """Inverse: what is dark, such as the lungs, becomes white."""
    return np.asarray(cv2.threshold(pixels, 0, 255, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)[1])


def _crop(pixels: Grey, margin: float) -> Grey:
    kept = pixels[find_lungs(pixels, margin).within(pixels.shape)]
    return np.asarray(cv2.resize(kept, pixels.shape, interpolation=cv2.INTER_CUBIC))


def _standardize(pixels: Grey) -> Grey:
    mean, deviation = (value.item() for value in cv2.meanStdDev(pixels))
    shades = (np.arange(256) - mean) / (deviation + 1) * 52 + 128
    return np.asarray(cv2.LUT(pixels, shades.clip(0, 255).astype(np.uint8)))


def _distance(pixels: Grey) -> Grey:
    return np.asarray(cv2.normalize(cv2.distanceTransform(pixels, cv2.DIST_L2, 5), None, 0, 255, cv2.NORM_MINMAX, 0))


_STEPS: dict[Step, Callable[[Grey], Grey]] = {
    **{name: partial(_crop, margin=margin) for name, margin in _MARGINS.items()},
    "standardize": _standardize,
    "blur": lambda pixels: cv2.GaussianBlur(pixels, (5, 5), 0),
    "open": lambda pixels: cv2.morphologyEx(pixels, cv2.MORPH_OPEN, _SQUARE),
    "close": lambda pixels: cv2.morphologyEx(pixels, cv2.MORPH_CLOSE, _SQUARE),
    "otsu": otsu,
    "dilate": lambda pixels: cv2.dilate(pixels, _SQUARE, iterations=3),
    "distance": _distance,
    "foreground": lambda pixels: cv2.threshold(pixels, 63, 255, cv2.THRESH_BINARY)[1],
}
