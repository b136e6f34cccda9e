"""DICOM to grey pixels, in the standard's order: modality LUT, then VOI LUT or window, then inversion."""

import io

import cv2
import libjpeg
import numpy as np
import openjpeg
import pydicom
from numpy.typing import NDArray
from pydicom import Dataset, uid
from pydicom.encaps import get_frame
from pydicom.multival import MultiValue
from pydicom.pixels import apply_color_lut, apply_modality_lut

from cxrflow.errors import ImageError
from cxrflow.imaging.radiograph import Grey, Radiograph, Tags, check_pixels, stretch, to_bytes

NO_IMAGE = "the DICOM file is a report or another object that holds no image"


def looks_like_dicom(data: bytes) -> bool:
    """Without the preamble, a file starts with an element of group 2 or group 8."""
    return data[128:132] == b"DICM" or data[:2] in (b"\x02\x00", b"\x08\x00")


def decode_dicom(data: bytes) -> Radiograph:
    # The reader would inflate the whole data set, however large, before a limit could be checked.
    if uid.DeflatedExplicitVRLittleEndian.encode() in data[:2048]:
        raise ImageError("not_an_image", f"{uid.DeflatedExplicitVRLittleEndian.name} is not supported")
    dataset = pydicom.dcmread(io.BytesIO(data), force=True)
    if "Rows" not in dataset:
        kind = dataset.get("SOPClassUID")
        is_report = isinstance(kind, uid.UID) and "Image" not in kind.name
        raise ImageError("not_an_image", NO_IMAGE if is_report else "the DICOM file ends before its image")
    if "PixelData" not in dataset:
        raise ImageError("malformed", "the DICOM file ends before its pixels")
    check_pixels(dataset.Columns, dataset.Rows)
    if int(dataset.get("NumberOfFrames") or 1) > 1:
        raise ImageError("not_a_chest_xray", "the DICOM file holds several frames, and an X-ray has one")
    return Radiograph(_grey(dataset, _stored_values(dataset)), dataset.Columns, dataset.Rows, _tags(dataset))


def _stored_values(dataset: Dataset) -> NDArray[np.integer]:
    if "TransferSyntaxUID" not in dataset.file_meta:
        implicit, _ = dataset.original_encoding
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
    syntax = dataset.file_meta.TransferSyntaxUID
    try:
        # A codec believes its own header, not Rows and Columns.
        if syntax.is_compressed and syntax != uid.RLELossless:
            codec = openjpeg if syntax in uid.JPEG2000TransferSyntaxes else libjpeg
            declared = codec.get_parameters(get_frame(dataset.PixelData, 0, number_of_frames=1))
            check_pixels(declared["columns"], declared["rows"])
        # Of the two codecs for JPEG-LS, pydicom would take the slower.
        dataset.pixel_array_options(index=0, decoding_plugin="pyjpegls" if syntax in uid.JPEGLSTransferSyntaxes else "")
        return dataset.pixel_array
    except ImageError:
        raise
    except Exception as error:
        raise ImageError("malformed", f"the DICOM pixels ({syntax.name}) cannot be decoded") from error


def _grey(dataset: Dataset, stored: NDArray[np.integer]) -> Grey:
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        colours = apply_color_lut(stored, dataset)[..., :3]
        return to_bytes(cv2.cvtColor(colours, cv2.COLOR_RGB2GRAY) / np.iinfo(colours.dtype).max)
    if stored.ndim == 3:
        return to_bytes(cv2.cvtColor(stored, cv2.COLOR_RGB2GRAY) / (2**dataset.BitsStored - 1))
    if stored.itemsize > 2:
        return _display(dataset, stored)
    # Work out each stored value's shade once, not once a pixel.
    low, high = int(stored.min()), int(stored.max())
    shades = np.zeros(2**16, np.uint8)
    values = np.arange(low, high + 1)
    shades[values] = _display(dataset, values)
    return shades.take(stored)


def _display(dataset: Dataset, stored: NDArray[np.integer]) -> Grey:
    if dataset.get("ModalityLUTSequence"):
        values = np.asarray(apply_modality_lut(stored, dataset), np.float64)
    else:
        values = stored * (_first(dataset, "RescaleSlope") or 1.0) + (_first(dataset, "RescaleIntercept") or 0.0)
    centre, width = _first(dataset, "WindowCenter"), _first(dataset, "WindowWidth")
    if dataset.get("VOILUTSequence"):
        shades = _look_up(values, dataset.VOILUTSequence[0])
    elif centre is not None and width is not None and width > 0:
        shades = _window(values, centre, width, dataset.get("VOILUTFunction") or "LINEAR")
    elif dataset.BitsStored == 8 and np.array_equal(values, stored) and not dataset.PixelRepresentation:
        shades = values / 255
    else:
        shades = stretch(values)
    # MONOCHROME1 files often state INVERSE as well. Both mean the same single inversion.
    inverse = dataset.PhotometricInterpretation == "MONOCHROME1" or dataset.get("PresentationLUTShape") == "INVERSE"
    return to_bytes(1 - shades if inverse else shades)


def _look_up(values: NDArray[np.float64], table: Dataset) -> NDArray[np.floating]:
    """pydicom's `apply_voi` wraps round on a table of 8-bit shades that has more than 256 entries."""
    count, first, depth = table.LUTDescriptor
    shades = table.LUTData
    if isinstance(shades, bytes):
        shades = np.frombuffer(shades, "<u2" if len(shades) >= 2 * (count or 2**16) else "u1")
    return np.asarray(np.take(shades, np.rint(values - first).astype(int), mode="clip") / (2**depth - 1))


def _window(values: NDArray[np.float64], centre: float, width: float, function: str) -> NDArray[np.floating]:
    """PS3.3 C.11.2.1."""
    if function == "SIGMOID":
        return 0.5 + 0.5 * np.tanh(2 * (values - centre) / width)
    if function == "LINEAR_EXACT":
        return (values - centre) / width + 0.5
    return (values - centre + 0.5) / max(width - 1, 1e-6) + 0.5


def _first(dataset: Dataset, keyword: str) -> float | None:
    value = dataset.get(keyword)
    if isinstance(value, MultiValue):
        value = value[0]
    return None if value in (None, "") else float(value)


def _tags(dataset: Dataset) -> Tags:
    def text(keyword: str) -> str | None:
        return str(dataset.get(keyword) or "").strip() or None

    return Tags(
        patient=text("PatientID"),
        view=text("ViewPosition"),
        age=text("PatientAge"),
        sex=text("PatientSex"),
        modality=text("Modality"),
        body_part=text("BodyPartExamined"),
        accession=text("AccessionNumber"),
        study=text("StudyInstanceUID"),
        institution=text("InstitutionName"),
        date=text("StudyDate") or text("SeriesDate") or text("AcquisitionDate") or text("ContentDate"),
    )
