"""DICOM to grey pixels. The header is read first, then the pixels are decoded, masked and shown."""

import io

import pydicom
from pydicom import Dataset, uid

from cxrflow.errors import ImageError
from cxrflow.imaging.dicom.display import read_display
from cxrflow.imaging.dicom.elements import number, text
from cxrflow.imaging.dicom.masks import read_masks
from cxrflow.imaging.dicom.pixels import pixel_cells, stored_values
from cxrflow.imaging.dicom.tags import read_tags
from cxrflow.imaging.radiograph import Radiograph, check_pixels

NO_IMAGE = "the DICOM file is a report or another object that holds no image"


def looks_like_dicom(data: bytes) -> bool:
    """Without the preamble, a file starts with an element of group 2 or group 8."""
    return data[128:132] == b"DICM" or data[:2] in (b"\x02\x00", b"\x08\x00")


def decode_dicom(data: bytes) -> Radiograph:
    return decode_dataset(pydicom.dcmread(io.BytesIO(data), force=True))


def decode_dataset(dataset: Dataset) -> Radiograph:
    _check(dataset)
    # All of the header is parsed before the pixels, on the budget of a header.
    tags, display, masks = read_tags(dataset), read_display(dataset), read_masks(dataset)
    cells = pixel_cells(dataset)
    stored = stored_values(dataset, cells)
    padded, shut = masks.padded(cells, stored), masks.shut(stored.shape[:2])
    hidden = shut if padded is None else padded if shut is None else padded | shut
    pixels = display.show(stored, hidden)
    for mask, grey in (padded, 0), (shut, masks.shutter_grey):
        if mask is not None:
            pixels[mask] = grey
    return Radiograph(pixels, pixels.shape[1], pixels.shape[0], tags)


def _check(dataset: Dataset) -> None:
    if "Rows" not in dataset:
        kind = text(dataset, "SOPClassUID")
        is_report = kind and "Image" not in uid.UID(kind).name
        raise ImageError("not_an_image", NO_IMAGE if is_report else "the DICOM file ends before its image")
    if "PixelData" not in dataset:
        raise ImageError("malformed", "the DICOM file ends before its pixels")
    check_pixels(int(dataset.Columns), int(dataset.Rows))
    if (number(dataset, "NumberOfFrames") or 1) > 1:
        raise ImageError("not_a_chest_xray", "the DICOM file holds several frames, and an X-ray has one")
