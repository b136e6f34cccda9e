"""Pixel Data to stored values, in any transfer syntax (PS3.5 section 8)."""

import io
from typing import Any

import openjpeg
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate, generate_fragments, parse_basic_offsets
from pydicom.pixels import pixel_array

from cxrflow.errors import ImageError
from cxrflow.imaging import budget, jpeg
from cxrflow.imaging.radiograph import check_pixels
from cxrflow.imaging.shades import Values

_JPEG_2000 = (b"\xff\x4f\xff\x51", b"\0\0\0\x0cjP  ")
_JPEG_SYNTAXES = {jpeg.LOSSLESS: uid.JPEGLossless, jpeg.JPEG_LS: uid.JPEGLSNearLossless}
# Of two codecs, pydicom would take the slower, or try the second on what has exhausted the first.
_PLUGINS = {uid.JPEGLSNearLossless: "pyjpegls", uid.JPEG2000: "pylibjpeg"}


def pixel_cells(dataset: Dataset) -> Values:
    """Each pixel's whole cell, with any bits that are not its value."""
    if not dataset.file_meta.get("TransferSyntaxUID"):
        implicit, _ = dataset.original_encoding
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
    syntax = dataset.file_meta.TransferSyntaxUID
    try:
        cells = _from_stream(dataset) if syntax.is_compressed and syntax != uid.RLELossless else _decoded(dataset)
    except (ImageError, MemoryError):
        raise
    except Exception as error:
        raise ImageError("malformed", f"the DICOM pixels ({syntax.name[:100]}) cannot be decoded") from error
    return cells.astype(cells.dtype.newbyteorder("="), copy=False)


def stored_values(dataset: Dataset, cells: Values) -> Values:
    """The bits from High Bit down. The others may hold an overlay."""
    size, bits = 8 * cells.itemsize, int(dataset.BitsStored)
    if bits >= size:
        return cells
    top = dataset.get("HighBit")
    shift = top + 1 - bits if isinstance(top, int) and bits <= top < size else 0
    if shift and _sits_low(cells, bits, shift):
        shift = 0
    if not shift and _is_all_value(dataset):
        return cells
    stored = cells << (size - bits - shift)
    stored >>= size - bits
    return stored


def _sits_low(cells: Values, bits: int, shift: int) -> bool:
    """A codec moves the values down and leaves High Bit as it was, and some writers always say 15."""
    return int(cells.max()) < 2**bits and int(cells.min()) >= -(2 ** (bits - 1)) and bool((cells % 2**shift).any())


def _is_all_value(dataset: Dataset) -> bool:
    """A lossy codec overshoots the stored bits at an edge, and white must not wrap round to black."""
    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax == uid.JPEGExtended12Bit:
        return not dataset.PixelRepresentation
    return syntax in (uid.JPEG2000, uid.JPEGLSNearLossless)


def _decoded(dataset: Dataset, **options: Any) -> Values:
    bytes_each = dataset.SamplesPerPixel * dataset.BitsAllocated // 8
    budget.extend(
        dataset.Rows * dataset.Columns, bytes_each, slow_codec=dataset.file_meta.TransferSyntaxUID.is_compressed
    )
    return pixel_array(dataset, index=0, correct_unused_bits=False, view_only=dataset.SamplesPerPixel == 1, **options)


def _from_stream(dataset: Dataset) -> Values:
    """A codec believes its stream's own header, so the data set is first made to agree with it."""
    fragments = io.BytesIO(dataset.PixelData)
    parse_basic_offsets(fragments)
    given = b"".join(generate_fragments(fragments))
    syntax, frame, stream = _identified(given)
    rows = frame.rows or dataset.Rows  # A JPEG stream may give them after its scan.
    check_pixels(frame.columns, rows)
    if frame.components != dataset.SamplesPerPixel:
        raise ValueError("the stream has another number of components")
    dataset.Rows, dataset.Columns = rows, frame.columns
    dataset.file_meta.TransferSyntaxUID, dataset.PixelData = syntax, encapsulate([stream])
    cells = _decoded(
        dataset,
        decoding_plugin=_PLUGINS.get(syntax, ""),
        bits_allocated=next(size for size in (8, 16, 32) if frame.precision <= size),
        bits_stored=frame.precision,
        extended_offsets=None,
    )
    if syntax != uid.JPEG2000 and jpeg.is_cut_short(given):
        raise ValueError("the stream is cut short")
    return cells


def _identified(stream: bytes) -> tuple[uid.UID, jpeg.Frame, bytes]:
    """The widest transfer syntax of the stream's kind, its frame, and the stream as its codec will take it."""
    if stream.startswith(_JPEG_2000):
        stated = openjpeg.get_parameters(stream)
        frame = jpeg.Frame(0, *(stated[key] for key in ("precision", "rows", "columns", "samples_per_pixel")))
        return uid.JPEG2000, frame, stream if jpeg.END in stream[-4:] else stream + jpeg.END
    frame, stream = jpeg.mended(stream)
    jpeg.check_scans(stream, frame.pixels)
    return _JPEG_SYNTAXES.get(frame.kind, uid.JPEGExtended12Bit), frame, stream
