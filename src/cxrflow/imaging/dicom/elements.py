"""The values of DICOM elements, as a viewer reads them: one that is empty or makes no sense is absent."""

import math
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.charset import decode_bytes
from pydicom.datadict import keyword_dict
from pydicom.dataelem import RawDataElement
from pydicom.sequence import Sequence
from pydicom.tag import BaseTag
from pydicom.valuerep import TEXT_VR_DELIMS

MAX_TEXT = 256  # Bytes. The standard allows these elements 64 characters.


def text(dataset: Dataset, keyword: str) -> str | None:
    value = _bytes(dataset, keyword)[:MAX_TEXT]
    if value.isascii() and b"\x1b" not in value:
        return value.decode().strip("\0 \t\r\n") or None
    encodings = dataset.original_character_set
    listed = [encodings] if isinstance(encodings, str) else encodings
    return decode_bytes(value, listed, TEXT_VR_DELIMS).strip("\0 \t\r\n") or None


def numbers(dataset: Dataset, keyword: str, at_most: int) -> list[float]:
    """The first values of a decimal or integer string. Some locales write a decimal comma."""
    element = _raw(dataset, keyword)
    with suppress(ValueError, TypeError):
        if element and element.VR in ("US", "SS", "UL", "SL", "FL", "FD"):
            found = np.ravel(dataset[keyword].value)[:at_most].astype(float).tolist()
        else:
            parts = _bytes(dataset, keyword)[: 64 * at_most].split(b"\\")[:at_most]
            found = [float(part.strip(b"\0 ").replace(b",", b".")) for part in parts]
        return found if all(map(math.isfinite, found)) else []
    return []


def number(dataset: Dataset, keyword: str) -> float | None:
    return next(iter(numbers(dataset, keyword, 1)), None)


def words(dataset: Dataset, keyword: str) -> NDArray[np.uint16]:
    """The 16-bit words of an element, unsigned. Writers do not agree on which of US, SS and OW it is."""
    element, value = _raw(dataset, keyword), _bytes(dataset, keyword)[: 2**18]
    little = not element or element.is_little_endian or element.VR in ("OB", "UN")
    return np.frombuffer(value + bytes(len(value) % 2), "<u2" if little else ">u2").astype(np.uint16)


def first_item(dataset: Dataset, keyword: str) -> Dataset:
    """Empty if there is none."""
    if keyword in dataset:
        with suppress(OSError, ValueError, NotImplementedError):
            items = dataset[keyword].value
            return items[0] if isinstance(items, Sequence) and items else Dataset()
    return Dataset()


def _raw(dataset: Dataset, keyword: str) -> RawDataElement | None:
    """pydicom's own conversion would warn of an odd value, fail on it, or make objects of a million."""
    element = dataset.get_item(BaseTag(keyword_dict[keyword]), keep_deferred=True)
    return element if isinstance(element, RawDataElement) else None


def _bytes(dataset: Dataset, keyword: str) -> bytes:
    element = _raw(dataset, keyword)
    return element.value if element and isinstance(element.value, bytes) else b""
