"""Batches read from the pixel store as they are needed, so memory does not grow with the data."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from cxrflow.data.store import Store
from cxrflow.imaging.radiograph import Grey
from cxrflow.recipes.schema import Augment


@dataclass(frozen=True)
class Examples:
    store: Store
    hashes: Sequence[str]
    targets: NDArray[np.float32]
    sources: Sequence[str]

    def pixels(self, at: int) -> Grey:
        return np.asarray(self.store.read([self.hashes[at]])[0])


def balancing_weights(targets: NDArray[np.float32], multi_label: bool) -> NDArray[np.float32]:
    """A weight for each target, so that every class counts alike. An unknown target weighs nothing."""
    yes, no = targets == 1, targets == 0
    weights = yes / yes.sum(axis=0).clip(1)
    if multi_label:
        weights += no / no.sum(axis=0).clip(1)
    return np.asarray(weights * len(targets) / weights.sum(), np.float32)


def augment(pixels: Grey, steps: Augment, random: np.random.Generator) -> Grey:
    if steps.flip and random.random() < 0.5:
        pixels = cv2.flip(pixels, 1)
    if steps.zoom:
        centre = (len(pixels) - 1) / 2
        warp = cv2.getRotationMatrix2D((centre, centre), 0, 1 + random.uniform(-steps.zoom, steps.zoom))
        pixels = cv2.warpAffine(pixels, warp, pixels.shape, borderMode=cv2.BORDER_REPLICATE)
    return pixels
