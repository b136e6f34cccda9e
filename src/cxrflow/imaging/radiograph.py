"""A decoded image, and the limits on what is decoded."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cxrflow.errors import ImageError

Grey = NDArray[np.uint8]

# A 43 cm detector at 100 micrometres gives 18.5 million pixels, or 37 MB at 16 bits.
MAX_BYTES = 64 * 1024 * 1024
MAX_PIXELS = 40_000_000
MAX_SIDE = 65_535  # DICOM's own limit. Resizing takes memory for each row and column.


@dataclass(frozen=True)
class Tags:
    """What a DICOM header says. Other formats say none of it."""

    patient: str | None = None
    view: str | None = None
    age: str | None = None
    sex: str | None = None
    modality: str | None = None
    body_part: str | None = None
    intent: str | None = None
    accession: str | None = None
    study: str | None = None
    institution: str | None = None
    date: str | None = None


@dataclass(frozen=True)
class Radiograph:
    pixels: Grey  # Bone is bright. A large JPEG may be decoded at a fraction of its size.
    width: int
    height: int
    tags: Tags = Tags()


def check_bytes(count: int) -> None:
    if count > MAX_BYTES:
        raise ImageError("too_large", f"the file is over the limit of {MAX_BYTES // 2**20} MiB")


def check_pixels(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise ImageError("too_large", f"the image is {width} x {height}, over the limit of {MAX_PIXELS:,} pixels")
    if max(width, height) > MAX_SIDE:
        raise ImageError("too_large", f"the image is {width} x {height}, over the limit of {MAX_SIDE:,} pixels a side")


def to_bytes(shades: NDArray[np.floating]) -> Grey:
    """From 0..1 to 0..255."""
    return np.asarray(np.rint(np.clip(shades, 0, 1) * 255), np.uint8)


def stretch(values: NDArray[np.floating]) -> NDArray[np.floating]:
    """From the values' own range to 0..1, as a viewer does when it is given no window."""
    low, high = float(values.min()), float(values.max())
    return (values - low) / ((high - low) or 1)
