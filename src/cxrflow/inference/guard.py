"""The input guard: what is not an upright frontal chest X-ray is refused, not diagnosed."""

from pathlib import Path

import cv2
import numpy as np

from cxrflow.errors import ImageError
from cxrflow.imaging.radiograph import Grey, Radiograph
from cxrflow.imaging.statistics import is_blank
from cxrflow.imaging.transforms import resize
from cxrflow.imaging.views import objection
from cxrflow.inference.runtime import CompiledNetwork

SIZE = 48
MAX_ASPECT = 3
MIN_SIDE = 32


def guard_input(small: Grey) -> Grey:
    """Full contrast, so that how a hospital exposes its images plays no part."""
    return np.asarray(cv2.normalize(resize(small, SIZE), None, 0, 255, cv2.NORM_MINMAX))


class Guard:
    def __init__(self, path: Path) -> None:
        """Without a network at `path`, only tags, shape and blankness are checked."""
        self._network = CompiledNetwork(path, SIZE) if path.exists() else None

    def accepts(self, thumbnail: Grey) -> bool:
        return self._network is None or bool(self._network(guard_input(thumbnail))[0] >= 0)

    def objection(self, width: int, height: int, thumbnail: Grey) -> str | None:
        """Why an image is refused, going by its pixels alone."""
        short, long = sorted((width, height))
        if short < MIN_SIDE or long > MAX_ASPECT * short:
            return f"an image of {width} x {height} pixels is not a chest X-ray"
        if is_blank(thumbnail):
            return "the image is blank"
        if not self.accepts(thumbnail):
            return "the image does not look like the upright frontal chest X-rays that this model knows"
        return None

    def check(self, image: Radiograph, thumbnail: Grey) -> None:
        if reason := objection(image.tags.modality, image.tags.body_part, image.tags.view, image.tags.intent):
            raise ImageError("not_a_chest_xray", f"its DICOM tags say that it is {reason}")
        if message := self.objection(image.width, image.height, thumbnail):
            raise ImageError("not_a_chest_xray", message)
