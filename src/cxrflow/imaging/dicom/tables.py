"""Lookup tables as they are really written (PS3.3 C.7.6.3.1.5, C.7.9.2, C.11.1.1, C.11.2.1.1)."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.pixels import apply_color_lut

from cxrflow.imaging.dicom.elements import first_item, words
from cxrflow.imaging.shades import Curve, Values, white_of

_COLOURS = ("Red", "Green", "Blue")


@dataclass(frozen=True)
class Table:
    first: int  # The value that the first entry is for, as an unsigned word.
    entries: NDArray[np.uint16]

    def curve(self, inputs: Values) -> Curve:
        """Whether `first` has a sign is often misstated, so it is read in the way that lies nearer to `inputs`."""
        start = (float(inputs.min()) + float(inputs.max()) - len(self.entries)) / 2
        first = self.first - 2**16 if self.first >= 2**15 and start < self.first - 2**15 else self.first
        entries = self.entries.astype(float)
        return lambda values: entries[np.rint(values - first).clip(0, len(entries) - 1).astype(int)]

    def shades(self, inputs: Values) -> Curve:
        """From 0 to 1, by the depth that the entries have. The declared one is often just the size of a word."""
        curve, white = self.curve(inputs), white_of(self.entries.max())
        return lambda values: curve(values) / white


def read_table(dataset: Dataset, sequence: str) -> Table | None:
    return _table(first_item(dataset, sequence), "LUTDescriptor", "LUTData") if sequence in dataset else None


def read_palette(dataset: Dataset) -> Table:
    """The grey of each colour, in 16 bits."""
    names = [f"{colour}PaletteColorLookupTable" for colour in _COLOURS]
    if tables := [table for name in names if (table := _table(dataset, f"{name}Descriptor", f"{name}Data"))]:
        first, colours = tables[0].first, np.column_stack([table.entries for table in tables])
    else:  # It is in segments.
        count, first, _ = words(dataset, f"{names[0]}Descriptor").tolist()
        start = dataset[f"{names[0]}Descriptor"].value[1]
        colours = apply_color_lut(start + np.arange(count or 2**16), dataset)[:, :3]
    shades = colours.astype(np.float32)[None] / white_of(colours.max())
    return Table(first, np.rint(cv2.cvtColor(shades, cv2.COLOR_RGB2GRAY)[0] * 0xFFFF).astype(np.uint16))


def _table(dataset: Dataset, descriptor: str, data: str) -> Table | None:
    described, entries = words(dataset, descriptor).tolist(), words(dataset, data)
    if len(described) < 3 or not entries.size:
        return None
    count, first = described[0] or 2**16, described[1]
    if len(entries) == (count + 1) // 2 < count:  # Two entries to a word.
        orders = [entries.astype(order).view(np.uint8)[:count].astype(np.uint16) for order in ("<u2", ">u2")]
    else:
        orders = [entries[:count], entries[:count].byteswap()]
    # Converters change a file's byte order and forget its tables. A curve is smooth only in its own.
    stated, swapped = orders
    return Table(first, swapped if _roughness(swapped) < _roughness(stated) / 2 else stated)


def _roughness(entries: NDArray[np.uint16]) -> float:
    return float(np.abs(np.diff(entries.astype(int))).sum() / max(int(np.ptp(entries)), 1))
