"""Stored values to greys, in the order of PS3.3 C.11: modality LUT, then VOI LUT or window, then inversion."""

from dataclasses import dataclass

import cv2
import numpy as np
from pydicom import Dataset

from cxrflow.imaging import shades
from cxrflow.imaging.dicom.elements import number, text
from cxrflow.imaging.dicom.masks import Mask
from cxrflow.imaging.dicom.tables import Table, read_palette, read_table
from cxrflow.imaging.radiograph import Grey
from cxrflow.imaging.shades import Curve, Values

_JUDGED = 1000  # Pixels that tell whether a table or a window fits.


@dataclass(frozen=True)
class Window:
    centre: float
    width: float
    function: str | None

    def __call__(self, values: Values) -> Values:
        """PS3.3 C.11.2.1."""
        if self.function == "SIGMOID":
            return 0.5 + 0.5 * np.tanh(2 * (values - self.centre) / self.width)
        if self.function == "LINEAR_EXACT":
            return (values - self.centre) / self.width + 0.5
        return (values - self.centre + 0.5) / max(self.width - 1, 1e-6) + 0.5

    @property
    def spans_a_depth(self) -> bool:
        """It runs from 0 to a power of two, as a default does, and was not chosen for this image."""
        return abs(self.centre - self.width / 2) <= 1 and abs(self.width - shades.white_of(self.width - 2)) <= 1


@dataclass(frozen=True)
class Display:
    bits: int
    palette: Table | None
    modality: Table | None
    slope: float
    intercept: float
    voi: Table | None
    window: Window | None
    inverse: bool

    def show(self, stored: Values, hidden: Mask | None) -> Grey:
        """The pixels in `hidden` have no say in how the others look."""
        if stored.ndim == 3:
            white = min(2**self.bits - 1, np.iinfo(stored.dtype).max)
            return shades.paint(cv2.cvtColor(stored, cv2.COLOR_RGB2GRAY), shades.linear(0, white))
        some = shades.sample(stored, _JUDGED)
        if hidden is not None and (visible := ~shades.sample(hidden, _JUDGED)).any():
            some = some[visible]
        if self.palette:
            colour = self.palette.curve(some)
            return shades.paint(stored, lambda values: colour(values) / 0xFFFF)
        modality = self.modality.curve(some) if self.modality else lambda values: values * self.slope + self.intercept
        voi = self._stated_voi(modality(some.astype(float))) or self._stretch(stored, hidden, modality)
        return shades.paint(stored, lambda values: voi(modality(values)), self.inverse)

    def _stated_voi(self, values: Values) -> Curve | None:
        if self.voi and not _hides(curve := self.voi.shades(values), values):
            return curve
        if self.window and not _hides(self.window, values, 2 / 3 if self.window.spans_a_depth else 0.9):
            return self.window
        return None

    def _stretch(self, stored: Values, hidden: Mask | None, modality: Curve) -> Curve:
        if self.bits == 8 and stored.dtype.kind == "u" and (self.modality, self.slope, self.intercept) == (None, 1, 0):
            return shades.linear(0, 255)
        spread = shades.spread(stored if hidden is None or hidden.all() else stored[~hidden])
        values = modality(np.linspace(spread.low, spread.high, int(min(spread.high - spread.low, 0xFFFF)) + 1))
        return shades.linear(values.min(), values.max())


def read_display(dataset: Dataset) -> Display:
    photometric = dataset.PhotometricInterpretation
    centre, width = number(dataset, "WindowCenter"), number(dataset, "WindowWidth") or 0
    return Display(
        bits=int(dataset.BitsStored),
        palette=read_palette(dataset) if photometric == "PALETTE COLOR" else None,
        modality=read_table(dataset, "ModalityLUTSequence"),
        slope=number(dataset, "RescaleSlope") or 1,
        intercept=number(dataset, "RescaleIntercept") or 0,
        voi=read_table(dataset, "VOILUTSequence"),
        window=Window(centre, width, text(dataset, "VOILUTFunction")) if centre is not None and width > 0 else None,
        # MONOCHROME1 files often state INVERSE as well. Both mean the same single inversion.
        inverse=photometric == "MONOCHROME1" or text(dataset, "PresentationLUTShape") == "INVERSE",
    )


def _hides(curve: Curve, values: Values, most_clipped: float = 0.9) -> bool:
    """Whether a curve leaves the picture black, white or flat, as one that was meant for other pixels does."""
    values = np.sort(values)
    if np.count_nonzero(np.diff(values)) < shades.MIN_LEVELS:
        return False
    # The background has one of the two extreme values, and may well be most of the image.
    shown = np.sort(curve(values[(values > values[0]) & (values < values[-1])]).clip(0, 1))
    darkest, brightest = shown[len(shown) // 100], shown[-1 - len(shown) // 100]
    clipped = max(np.mean(shown < 1 / 510), np.mean(shown > 1 - 1 / 510))
    return bool(clipped > most_clipped or brightest <= 1 / 4 or darkest >= 3 / 4 or brightest - darkest <= 1 / 16)
