"""Whether two thumbnails show the same exposure, after resizing, re-encoding, a change of contrast, a crop, padding,
inverting, mirroring or a slight turn.

All chests look alike in outline, so both measures look at detail: ribs, vessels, wires. A signature is cheap
and finds candidates; `same_exposure` aligns a pair and decides.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from cxrflow.imaging.radiograph import Grey
from cxrflow.imaging.transforms import THUMBNAIL

SIGNATURE = 16
SAME = 0.9  # Follow-ups of one patient reach about 0.85; copies seldom fall below 0.95.

_CENTRE = (THUMBNAIL - 1) / 2

_FLAT = 4  # Grey levels, within which a border is padding.


class Framing(NamedTuple):
    across: float = 1  # Zoom. A negative one mirrors.
    down: float = 1
    x: float = 0  # Shift, in thumbnail pixels.
    y: float = 0
    turn: float = 0  # Degrees.
    sign: int = 1  # -1 inverts.


AS_IS = Framing()
# As mirrors of public sets, and exports with augmented copies, have them.
ALTERED = (
    Framing(across=-1),
    *(Framing(across, sign=-1) for across in (1, -1)),
    *(Framing(across, turn=turn) for across in (1, -1) for turn in (-14, -9, -4.5, 4.5, 9, 14)),
)
# One of these lies close to any crop of up to 6% a side, and to most of up to 10%.
LIGHT_CROPS = (
    AS_IS,
    *(
        Framing(zoom, zoom, x, y)
        for zoom, shift in ((1.06, 0.9), (0.943, 0.9), (1.14, 1.2), (0.877, 1.1))
        for x, y in product((-shift, shift), repeat=2)
    ),
)
# A journal's figure may have lost a quarter of the picture. Searching these costs thirty times as much.
HEAVY_CROPS = (
    *LIGHT_CROPS,
    *(
        Framing(across, down, x, y)
        for across, down in product((0.78, 0.88, 1, 1.13, 1.28), (0.68, 0.78, 0.88, 1, 1.13, 1.28))
        for x, y in product((-2, 0, 2), range(-6, 7, 2))
        if 0.75 < across / down < 1.35
    ),
)
_SAMPLE = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP


def unpadded(thumbnail: Grey) -> Grey | None:
    """Without the bars of one shade at its sides, and stretched to size again. None if it has no such bars."""
    shade = (
        int(thumbnail[0, 0]) if min(np.ptp(thumbnail[0]), np.ptp(thumbnail[:, 0])) <= _FLAT else int(thumbnail[-1, -1])
    )
    left, top, width, height = cv2.boundingRect(np.uint8(abs(thumbnail.astype(int) - shade) > _FLAT))
    if min(width, height) > THUMBNAIL - 4 or min(width, height) < THUMBNAIL // 3:
        return None
    inside = thumbnail[top : top + height, left : left + width]
    return np.asarray(cv2.resize(inside, thumbnail.shape, interpolation=cv2.INTER_LANCZOS4))


def signatures(thumbnail: Grey, framings: Sequence[Framing]) -> Grey:
    """The middle of the image under each framing. Mid-grey stands for no detail."""
    detail = _detail(thumbnail, 1.0, 2.5)
    step = 0.75 * THUMBNAIL / SIGNATURE
    views = [
        framing.sign * cv2.warpAffine(detail, _warp(framing, SIGNATURE, step), (SIGNATURE,) * 2, flags=_SAMPLE)
        for framing in framings
    ]
    return np.asarray(np.clip(np.stack(views) * 40 + 128.5, 0, 255), np.uint8)


def agreement(first: Grey, second: Grey, framing: Framing) -> float:
    """The correlation of fine detail, once `second`, seen under `framing`, is aligned with `first`."""
    margin, second = THUMBNAIL // 8, second if framing.sign > 0 else 255 - second
    inner = np.s_[margin:-margin, margin:-margin]
    size = THUMBNAIL - 2 * margin
    try:
        _, warp = cv2.findTransformECC(
            _detail(first, 1.0, 2.5)[inner],
            _detail(second, 1.0, 2.5),
            _warp(framing, size, 1).copy(),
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


def same_exposure(first: Grey, second: Grey, framing: Framing) -> bool:
    return agreement(first, second, framing) >= SAME


def _detail(thumbnail: Grey, fine: float, coarse: float) -> NDArray[np.float32]:
    """One band of detail, at equal strength everywhere, so that a few hard edges cannot decide."""
    ranks = cv2.equalizeHist(thumbnail).astype(np.float32)
    band = cv2.GaussianBlur(ranks, (0, 0), fine) - cv2.GaussianBlur(ranks, (0, 0), coarse)
    return np.asarray(band / (np.sqrt(cv2.blur(band * band, (13, 13)).clip(0)) + fine), np.float32)


@lru_cache(maxsize=2048)
def _warp(framing: Framing, size: int, step: float) -> NDArray[np.float32]:
    """From a view of `size` pixels, `step` apart, to the thumbnail."""
    cos, sin = math.cos(math.radians(framing.turn)), math.sin(math.radians(framing.turn))
    across, down, half = framing.across * step, framing.down * step, (size - 1) / 2
    rows = (across * cos, -down * sin, framing.x), (across * sin, down * cos, framing.y)
    return np.array([(a, b, _CENTRE - (a + b) * half + shift) for a, b, shift in rows], np.float32)
