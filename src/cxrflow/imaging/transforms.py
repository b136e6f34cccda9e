"""A recipe's preprocessing. Training and serving both call `prepare`, so they see the same pixels."""

import cv2
import numpy as np

from cxrflow.imaging.radiograph import Grey
from cxrflow.recipes.schema import Preprocess

THUMBNAIL = 64


def resize(pixels: Grey, size: int) -> Grey:
    return np.asarray(cv2.resize(pixels, (size, size), interpolation=cv2.INTER_AREA))


def thumbnail(pixels: Grey) -> Grey:
    """What duplicates, the input guard, the probes and drift look at, whatever the recipe."""
    return resize(pixels, THUMBNAIL)


def prepare(pixels: Grey, steps: Preprocess) -> Grey:
    pixels = resize(pixels, steps.size)
    return np.asarray(cv2.equalizeHist(pixels)) if steps.equalize else pixels
