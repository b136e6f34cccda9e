"""Where the lungs are, found by sliding a drawn chest over the image. It needs no trained model."""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from cxrflow.imaging.radiograph import Grey

_SIZE, _OVERHANG = 48, 4
_SHAPES = [(width, height) for width in range(32, 56, 4) for height in range(28, 56, 4)]
_OFF_CENTRE = 3  # A lung that is whited out would otherwise draw the box to one side.
_SOFTNESS = 0.03
_BELOW = 0.05  # The drawing ends at the domes of the diaphragm, and the lungs reach further down.
_CANVAS = 120
_LUNGS = (((33, 72), (21, 60), 10), ((87, 72), (21, 60), -10))  # Ellipses on it: centre, radii and angle.


class Box(NamedTuple):
    """In shares of the image's width and height."""

    left: float = 0
    top: float = 0
    right: float = 1
    bottom: float = 1

    def within(self, shape: tuple[int, ...]) -> tuple[slice, slice]:
        height, width = shape[:2]
        return np.s_[
            round(self.top * height) : round(self.bottom * height), round(self.left * width) : round(self.right * width)
        ]


def find_lungs(pixels: Grey, margin: float) -> Box:
    """A mean of the best matches, not the very best, so that a slight change of pixels cannot make it jump."""
    small = cv2.equalizeHist(cv2.resize(pixels, (_SIZE, _SIZE), interpolation=cv2.INTER_AREA)).astype(np.float32)
    small = cv2.copyMakeBorder(small, *[_OVERHANG] * 4, cv2.BORDER_REPLICATE)
    drawings, boxes = _candidates()
    matches = np.concatenate([cv2.matchTemplate(small, each, cv2.TM_CCOEFF_NORMED).ravel() for each in drawings])
    scores = matches - _OFF_CENTRE * (boxes[:, 0] + boxes[:, 2] - 1) ** 2
    left, top, right, bottom = np.average(boxes, axis=0, weights=np.exp((scores - scores.max()) / _SOFTNESS))
    across, down = margin * (right - left), margin * (bottom - top)
    edges = left - across, top - down, right + across, bottom + down + _BELOW * (bottom - top)
    return Box(*np.clip(edges, 0, 1).tolist())


def lung_mask(size: int, margin: float) -> NDArray[np.bool_]:
    """Where the lungs lie in a picture that was cropped to `find_lungs` with this margin."""
    canvas = np.zeros((2 * _CANVAS, 2 * _CANVAS), np.uint8)
    for (x, y), radii, angle in _LUNGS:
        cv2.ellipse(canvas, (x + _CANVAS // 2, y + _CANVAS // 2), radii, angle, 0, 360, 1, -1)
    crop = Box(*(0.25 + edge / 2 for edge in (-margin, -margin, 1 + margin, 1 + margin + _BELOW)))
    return np.asarray(
        cv2.resize(canvas[crop.within(canvas.shape)], (size, size), interpolation=cv2.INTER_NEAREST), bool
    )


@cache
def _candidates() -> tuple[list[NDArray[np.float32]], NDArray[np.float64]]:
    """The drawing in each shape, and the box of each place that it can take."""
    chest = np.ones((_CANVAS, _CANVAS), np.float32)
    for centre, radii, angle, shade in (
        *((*lung, 0) for lung in _LUNGS),
        ((66, 92), (22, 24), 0, 1),  # The heart,
        ((35, 122), (30, 20), 0, 1),  # and the diaphragm.
        ((85, 122), (30, 20), 0, 1),
    ):
        cv2.ellipse(chest, centre, radii, angle, 0, 360, shade, -1)
    chest = cv2.GaussianBlur(chest, (0, 0), 4)
    boxes = []
    for width, height in _SHAPES:
        places = _SIZE + 2 * _OVERHANG + 1
        top, left = np.indices((places - height, places - width)).reshape(2, -1) - _OVERHANG
        boxes.append(np.column_stack([left, top, left + width, top + height]) / _SIZE)
    return [cv2.resize(chest, shape, interpolation=cv2.INTER_AREA) for shape in _SHAPES], np.concatenate(boxes)
