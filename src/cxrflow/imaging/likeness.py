"""Whether two thumbnails show the same exposure, after resizing, re-encoding, a change of contrast or a crop.

All chests look alike in outline, so both measures look at detail: ribs, vessels, wires. A signature is cheap
and finds candidates; `same_exposure` aligns a pair and decides.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from cxrflow.imaging.radiograph import Grey
from cxrflow.imaging.transforms import THUMBNAIL

SIGNATURE = 16
SAME = 0.9  # Follow-ups of one patient reach about 0.85; copies seldom fall below 0.95.

_CENTRE = (THUMBNAIL - 1) / 2
# Zoom and shift, in thumbnail pixels. One of these lies close to any crop of up to 6% a side.
FRAMINGS = ((1.0, 0.0, 0.0), *((zoom, x, y) for zoom in (1.07, 0.935) for x in (-0.9, 0.9) for y in (-0.9, 0.9)))
_SAMPLE = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP


def signatures(thumbnail: Grey, count: int = len(FRAMINGS)) -> Grey:
    """The middle of the image under each of the first `count` framings. Mid-grey stands for no detail."""
    detail = _detail(thumbnail, 1.0, 2.5)
    step = 0.75 * THUMBNAIL / SIGNATURE
    views = [
        cv2.warpAffine(detail, _warp(zoom * step, x, y, SIGNATURE), (SIGNATURE, SIGNATURE), flags=_SAMPLE)
        for zoom, x, y in FRAMINGS[:count]
    ]
    return np.asarray(np.clip(np.stack(views) * 40 + 128.5, 0, 255), np.uint8)


def agreement(first: Grey, second: Grey, framing: int) -> float:
    """The correlation of fine detail, once `second`, seen under `framing`, is aligned with `first`."""
    margin = THUMBNAIL // 8
    inner = np.s_[margin:-margin, margin:-margin]
    size = THUMBNAIL - 2 * margin
    try:
        _, warp = cv2.findTransformECC(
            _detail(first, 1.0, 2.5)[inner],
            _detail(second, 1.0, 2.5),
            _warp(*FRAMINGS[framing], size),
            cv2.MOTION_AFFINE,
            (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.002),
            None,
            1,
        )
    except cv2.error:  # OpenCV's way to say that the two do not align.
        return 0.0
    aligned = cv2.warpAffine(
        _detail(second, 0.6, 1.2), warp, (size, size), flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    )
    return float(cv2.matchTemplate(aligned, _detail(first, 0.6, 1.2)[inner], cv2.TM_CCOEFF_NORMED).item())


def same_exposure(first: Grey, second: Grey, framing: int) -> bool:
    return agreement(first, second, framing) >= SAME


def _detail(thumbnail: Grey, fine: float, coarse: float) -> NDArray[np.float32]:
    """One band of detail, at equal strength everywhere, so that a few hard edges cannot decide."""
    ranks = cv2.equalizeHist(thumbnail).astype(np.float32)
    band = cv2.GaussianBlur(ranks, (0, 0), fine) - cv2.GaussianBlur(ranks, (0, 0), coarse)
    return np.asarray(band / (np.sqrt(cv2.blur(band * band, (13, 13)).clip(0)) + fine), np.float32)


def _warp(step: float, x: float, y: float, size: int) -> NDArray[np.float32]:
    origin = _CENTRE - step * (size - 1) / 2
    return np.array([[step, 0, origin + x], [0, step, origin + y]], np.float32)
