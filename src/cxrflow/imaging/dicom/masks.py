"""The parts of an image that are not picture: padding (PS3.3 C.7.5.1.1.2) and shutters (C.7.6.11, C.7.6.15)."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset

from cxrflow.imaging.dicom.elements import numbers, text, words
from cxrflow.imaging.shades import Values

Mask = NDArray[np.bool_]

_EDGES = ("UpperHorizontal", "LowerHorizontal", "LeftVertical", "RightVertical")


@dataclass(frozen=True)
class Masks:
    """Places are a row and a column, counted from 1."""

    padding: list[int]  # One value, or the two ends of a range.
    bits: int
    rectangle: list[int]
    circle: list[int]
    polygon: list[int]
    bitmap: tuple[Mask, list[int]] | None
    shutter_grey: int

    def padded(self, cells: Values, stored: Values) -> Mask | None:
        if not self.padding or stored.ndim == 3:
            return None
        low, high = min(self.padding), max(self.padding)
        # Some pad with a value that the stored bits cannot hold.
        fits = max(high, ~low).bit_length() + (stored.dtype.kind == "i") <= self.bits
        values = stored if fits else cells
        found: Mask = values == low if low == high else (values >= low) & (values <= high)
        return found if found.any() else None

    def shut(self, shape: tuple[int, ...]) -> Mask | None:
        shut = None
        for opening in self._openings(shape):
            if np.count_nonzero(opening) > opening.size / 100:  # Without a shutter, some write zeros for its edges.
                shut = opening == 0 if shut is None else shut | (opening == 0)
        return shut

    def _openings(self, shape: tuple[int, ...]) -> Iterator[Values]:
        if len(self.rectangle) == 4:
            top, bottom, left, right = (max(edge, 0) for edge in self.rectangle)
            opening = np.zeros(shape, np.uint8)
            opening[max(top - 1, 0) : bottom, max(left - 1, 0) : right] = 1
            yield opening
        if len(self.circle) == 3:
            row, column, radius = self.circle
            down, across = np.arange(1.0, shape[0] + 1) - row, np.arange(1.0, shape[1] + 1) - column
            yield across**2 <= (radius**2 - down**2)[:, None]
        if len(self.polygon) >= 6:
            corners = np.array([self.polygon[1::2], self.polygon[: len(self.polygon) // 2 * 2 : 2]], np.int32).T - 1
            yield cv2.fillPoly(np.zeros(shape, np.uint8), [np.ascontiguousarray(corners)], 1)
        if self.bitmap:
            bitmap, (row, column) = self.bitmap
            move = np.array([[1, 0, column - 1], [0, 1, row - 1]], float)
            yield cv2.warpAffine(bitmap, move, shape[::-1], flags=cv2.INTER_NEAREST) == 0


def read_masks(dataset: Dataset) -> Masks:
    shapes = (text(dataset, "ShutterShape") or "").upper()

    def places(shape: str, keyword: str, count: int) -> list[int]:
        return [round(np.clip(place, -(2**20), 2**20)) for place in numbers(dataset, keyword, count) if shape in shapes]

    return Masks(
        padding=_padding(dataset),
        bits=int(dataset.BitsStored),
        rectangle=[place for edge in _EDGES for place in places("RECTANGULAR", f"Shutter{edge}Edge", 1)],
        circle=places("CIRCULAR", "CenterOfCircularShutter", 2) + places("CIRCULAR", "RadiusOfCircularShutter", 1),
        polygon=places("POLYGONAL", "VerticesOfThePolygonalShutter", 8192),
        bitmap=_bitmap(dataset) if "BITMAP" in shapes else None,
        shutter_grey=round(int(words(dataset, "ShutterPresentationValue")[:1].sum()) / 257),
    )


def _padding(dataset: Dataset) -> list[int]:
    if "PixelPaddingValue" not in dataset:
        return []
    ends = np.concatenate([words(dataset, name)[:1] for name in ("PixelPaddingValue", "PixelPaddingRangeLimit")])
    return list((ends.view(np.int16) if dataset.PixelRepresentation else ends).tolist())


def _bitmap(dataset: Dataset) -> tuple[Mask, list[int]] | None:
    group = int(words(dataset, "ShutterOverlayGroup")[:1].sum())
    if (group, 0x3000) not in dataset or (group, 0x0050) not in dataset:
        return None
    return dataset.overlay_array(group), list(dataset[group, 0x0050].value)
