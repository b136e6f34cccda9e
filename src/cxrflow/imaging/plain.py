"""Telling the ordinary PNG, JPEG and uncompressed DICOM files, whose cost their size bounds, from all others.

These need no worker. A doubt costs only the way to one, so every rule here errs on that side.
"""

import io
import struct
from contextlib import suppress

from pydicom import Dataset, FileMetaDataset, uid
from pydicom.filereader import data_element_generator, read_dataset

from cxrflow.imaging import jpeg

MAX_BYTES = 8 * 2**20
MAX_PIXELS = 10_000_000
MAX_DICOM_HEADER = 48 * 1024

_PNG = b"\x89PNG\r\n\x1a\n\0\0\0\x0dIHDR"
_PIXEL_DATA = 0x7FE00010
_UNDEFINED_LENGTH = 0xFFFFFFFF


def is_picture(data: bytes) -> bool:
    with suppress(struct.error):
        return len(data) <= MAX_BYTES and (_is_png(data) or _is_jpeg(data))
    return False


def dicom(data: bytes) -> Dataset | None:
    """The data set, if its header is short and its pixels are grey and not compressed."""
    with suppress(Exception):  # The worker's reader forgives more, and names the cause.
        return _dicom(data) if data[128:132] == b"DICM" else None
    return None


def _is_png(data: bytes) -> bool:
    if not data.startswith(_PNG):
        return False
    width, height, depth, colours = struct.unpack_from(">IIBB", data, 16)
    if width * height > MAX_PIXELS or (depth == 16 and colours):
        return False
    at, others = 33, 0
    for _ in range(2048):
        length, kind = struct.unpack_from(">I4s", data, at)
        if kind == b"IEND":
            return others <= 32
        if kind != b"IDAT":
            others += 1
            body = data[at + 8 : at + 8 + length]
            exif_as_text = b"exif" in body[:24]
            if exif_as_text or kind in (b"IHDR", b"acTL", b"fcTL") or (kind == b"eXIf" and not _is_exif(body)):
                return False
        at += 12 + length
    return False


def _is_jpeg(data: bytes) -> bool:
    header = jpeg.header(data) if data.startswith(jpeg.START) else None
    if not header or header.stray_bytes or header.end > 256 * 1024 or not (frame := header.frame):
        return False
    exif = b"".join(body[6:] for kind, body in header.segments if kind == 0xE1 and body.startswith(b"Exif\0\0"))
    several_pictures = any(body.startswith(b"MPF") for _, body in header.segments)
    if several_pictures or (exif and not _is_exif(exif)):
        return False
    if frame.pixels > MAX_PIXELS or frame.kind not in (*jpeg.SEQUENTIAL, jpeg.PROGRESSIVE):
        return False
    if frame.kind in jpeg.SEQUENTIAL and header.segments[-1][1][:1] == bytes([frame.components]):
        return True  # Its first scan is its only one.
    return jpeg.scans(data) * max(frame.pixels, 2**20) <= 2**26


def _is_exif(data: bytes) -> bool:
    """Its entries may all point at the same bytes, so it costs their number times its size."""
    if not (order := {b"II*\0": "<", b"MM\0*": ">"}.get(data[:4])):
        return False
    (start,) = struct.unpack_from(f"{order}I", data, 4)
    (entries,) = struct.unpack_from(f"{order}H", data, start)
    return bool(len(data) <= 2**16 and entries <= 64)


def _dicom(data: bytes) -> Dataset | None:
    head = io.BytesIO(data[:MAX_DICOM_HEADER])
    head.seek(132)
    meta = FileMetaDataset(read_dataset(head, False, True, stop_when=lambda tag, *_: tag >> 16 != 2))
    if meta.TransferSyntaxUID not in (uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian):
        return None
    implicit = meta.TransferSyntaxUID.is_implicit_VR
    dataset = read_dataset(head, implicit, True, stop_when=lambda tag, *_: tag == _PIXEL_DATA)
    tag, length = struct.unpack_from("<4sI" if implicit else "<4s4xI", data, head.tell())
    if tag != b"\xe0\x7f\x10\x00" or length == _UNDEFINED_LENGTH or dataset.original_encoding[0] != implicit:
        return None
    grey = dataset.PhotometricInterpretation in ("MONOCHROME1", "MONOCHROME2") and dataset.SamplesPerPixel == 1
    drawn_shutter = "VerticesOfThePolygonalShutter" in dataset or "ShutterOverlayGroup" in dataset
    if not grey or dataset.BitsAllocated not in (8, 16) or drawn_shutter:
        return None
    whole = io.BytesIO(data)
    whole.seek(head.tell())
    dataset[_PIXEL_DATA] = next(data_element_generator(whole, implicit, True))
    dataset.file_meta = meta
    return dataset
