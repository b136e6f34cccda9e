"""From a detector's values to 256 greys."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cxrflow.imaging.radiograph import Grey, to_bytes

Values = NDArray[Any]
Curve = Callable[[Values], Values]

MIN_LEVELS = 16  # With fewer, an image is blank or a drawing, and its values say nothing of its scale.


@dataclass(frozen=True)
class Spread:
    """Where an image's values lie, without hot pixels, markers and borders that stand apart from the rest."""

    low: float
    high: float
    bulk_high: float  # What 99% of them stay under.
    is_picture: bool = True


def sample(values: Values, count: int) -> Values:
    """About `count` values. The step shares no factor with the width, so every column has its turn."""
    step = values.size // count | 1
    while np.gcd(step, values.shape[-1]) > 1:
        step += 2
    return values.reshape(-1)[::step]


def spread(values: Values) -> Spread:
    lowest, highest = float(values.min()), float(values.max())
    some = np.sort(sample(values, 10_000).astype(np.float32 if values.itemsize < 4 else float))
    levels = np.unique(np.concatenate([some, [lowest, highest]]))
    if len(levels) < MIN_LEVELS:
        return Spread(lowest, highest, highest, is_picture=False)
    # A border or a label may be large, but it has one value, far from the others.
    inner = levels[-2] - levels[1]
    first = levels[1] if levels[1] - lowest > inner else lowest
    last = levels[-2] if highest - levels[-2] > inner else highest
    some = some[(some >= first) & (some <= last)]
    bottom, top = float(some[len(some) // 100]), float(some[-1 - len(some) // 100])
    if bottom == top:
        return Spread(lowest, highest, highest)
    gaps = np.flatnonzero(np.diff(levels) > (top - bottom) / 8)
    below, above = levels[gaps + 1], levels[gaps]
    return Spread(
        float(below[below <= bottom].max(initial=lowest)), float(above[above >= top].min(initial=highest)), top
    )


def white_of(brightest: float) -> int:
    """The top of the fewest bits, from 8 up, that hold `brightest`."""
    return (1 << max(8, int(brightest).bit_length())) - 1


def linear(black: float, white: float) -> Curve:
    return lambda values: (values - black) / ((white - black) or 1)


def strips(rows: int, columns: int) -> list[slice]:
    """A step over a whole image would take many times its memory."""
    height = max(2**15 // columns, 1)
    return [slice(top, min(top + height, rows)) for top in range(0, rows, height)]


def paint(values: Values, curve: Curve, inverse: bool = False) -> Grey:
    """`curve` gives a value's shade, from 0 to 1."""

    def greys(some: Values) -> Grey:
        shades = curve(some.astype(float))
        return to_bytes(1 - shades if inverse else shades)

    convert: Callable[[Values], Grey] = greys
    if values.itemsize <= 2:  # Work out each value's shade once, not once a pixel.
        table, used = np.zeros(2**16, np.uint8), np.arange(int(values.min()), int(values.max()) + 1)
        table[used] = greys(used)
        convert = table.take
    pixels = np.empty(values.shape, np.uint8)
    for rows in strips(*values.shape):
        pixels[rows] = convert(values[rows])
    return pixels
