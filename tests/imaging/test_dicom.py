"""Each file holds a ramp from black to white, written in another way."""

import numpy as np
import pytest
from pydicom import uid

from cxrflow.errors import ImageError
from cxrflow.imaging.decode import decode
from tests.support.dicom import (
    BIG,
    DEFLATED,
    IMPLICIT,
    LITTLE,
    RAMP,
    STORED,
    WINDOW,
    item,
    table,
    with_stream,
    wrapping,
    written,
)
from tests.support.images import dicom, encoded, gap

SIGNED = (STORED - 2048.0).astype(np.int16)
BYTES = RAMP.astype(np.uint8)
LEVELS = np.arange(4096)
CURVE = np.sqrt(LEVELS / 4095)
CURVED = np.rint(np.sqrt(STORED / 4095) * 255)


def shown(*arguments, **tags):
    return decode(written(*arguments, **tags)).pixels


@pytest.mark.parametrize("syntax", [IMPLICIT, LITTLE, BIG, DEFLATED])
@pytest.mark.parametrize("high_bit", [11, 13, 15])
@pytest.mark.parametrize("signed", [False, True])
def test_the_value_ends_at_high_bit_and_other_bits_are_ignored(syntax, high_bit, signed):
    values, shift = SIGNED if signed else STORED, high_bit - 11
    overlay = np.random.default_rng(0).integers(0, 2**16, values.shape, np.uint16) & ~np.uint16(0xFFF << shift)
    cells = ((values.view(np.uint16) & 0xFFF) << shift | overlay).view(values.dtype)
    assert (
        gap(shown(cells, 12, syntax, HighBit=high_bit, WindowCenter=0 if signed else 2048, WindowWidth=4096), RAMP) <= 1
    )


def test_a_high_bit_that_the_pixels_belie():
    assert gap(shown(STORED, HighBit=15, **WINDOW), RAMP) <= 1


@pytest.mark.parametrize(
    ("cells", "bits", "fill", "tags"),
    [
        (STORED, 16, 5000, {"PixelPaddingValue": ("US", 5000)}),
        (STORED, 12, 65535, {"PixelPaddingValue": ("US", 65535)}),
        (STORED + 500, 16, 0, {"PixelPaddingValue": ("US", 0)}),
        (SIGNED, 16, -2500, {"PixelPaddingValue": ("SS", -2500)}),
        (SIGNED, 16, -2500, {"PixelPaddingValue": ("US", 65536 - 2500), "RescaleSlope": 2, "RescaleIntercept": 9}),
        (STORED, 16, 4200 + RAMP[0], {"PixelPaddingValue": ("US", 4500), "PixelPaddingRangeLimit": ("US", 4200)}),
        (4595 - STORED, 16, 0, {"PixelPaddingValue": ("US", 0), "PhotometricInterpretation": "MONOCHROME1"}),
        (STORED, 16, 5000, {"PixelPaddingValue": ("US", 5000), **WINDOW}),
    ],
)
def test_padding_is_black_and_stays_out_of_the_stretch(cells, bits, fill, tags):
    cells = cells.copy()
    cells[:16] = fill
    pixels = shown(cells, bits, **tags)
    assert gap(pixels[16:], RAMP[16:]) <= 1
    assert not pixels[:16].any()


ROW, COLUMN = np.mgrid[1:65, 1:257]
RECTANGLE = {
    "ShutterLeftVerticalEdge": 11,
    "ShutterRightVerticalEdge": 250,
    "ShutterUpperHorizontalEdge": 5,
    "ShutterLowerHorizontalEdge": 60,
}
CIRCLE = {"CenterOfCircularShutter": [30, 120], "RadiusOfCircularShutter": 115}
IN_RECTANGLE = (COLUMN >= 11) & (COLUMN <= 250) & (ROW >= 5) & (ROW <= 60)
IN_CIRCLE = (ROW - 30) ** 2 + (COLUMN - 120) ** 2 <= 115**2


@pytest.mark.parametrize(
    ("shape", "tags", "inside"),
    [
        ("RECTANGULAR", RECTANGLE, IN_RECTANGLE),
        ("RECTANGULAR", RECTANGLE | {"ShutterPresentationValue": 65535}, IN_RECTANGLE),
        ("RECTANGULAR", dict.fromkeys(RECTANGLE, 0), ROW > 0),
        ("CIRCULAR", CIRCLE | RECTANGLE, IN_CIRCLE),
        (["RECTANGULAR", "CIRCULAR"], CIRCLE | RECTANGLE, IN_RECTANGLE & IN_CIRCLE),
        ("POLYGONAL", {"VerticesOfThePolygonalShutter": [5, 11, 5, 250, 60, 250, 60, 11]}, IN_RECTANGLE),
    ],
)
def test_a_shutter_hides_what_is_outside_it_from_the_stretch_too(shape, tags, inside):
    values = STORED[inside].astype(int)
    pixels = shown(np.where(inside, STORED, STORED + 1000), 16, ShutterShape=shape, **tags)
    assert gap(pixels[inside], np.rint((values - values.min()) / np.ptp(values) * 255)) == 0
    assert (pixels[~inside] == tags.get("ShutterPresentationValue", 0) // 257).all()


def test_a_shutter_that_is_an_overlay():
    bits = np.packbits(np.ones((8, 256), np.uint8), bitorder="little").tobytes()
    elements = {0x10: ("US", 8), 0x11: ("US", 256), 0x50: ("SS", [3, 1]), 0x100: ("US", 1), 0x3000: ("OW", bits)}
    overlay = {f"{0x60000000 + number:08x}": value for number, value in elements.items()}
    pixels = shown(STORED, ShutterShape="BITMAP", ShutterOverlayGroup=0x6000, **overlay)
    assert gap(pixels, np.where((ROW >= 3) & (ROW <= 10), 0, RAMP)) <= 1


def test_a_hot_pixel_stays_out_of_the_stretch():
    cells = STORED.copy()
    cells[0, 0] = 30_000
    assert gap(shown(cells, 16)[1:], RAMP[1:]) <= 1


def curve(bits, dtype="<u2"):
    return np.rint(CURVE * (2**bits - 1)).astype(dtype)


TABLES = {
    "16 bits": (STORED, LITTLE, table(curve(16))),
    "12 bits": (STORED, IMPLICIT, table(curve(12), depth=12)),
    "as numbers": (STORED, LITTLE, table(curve(16), data="US")),
    "as signed numbers": (STORED, LITTLE, table(curve(16).view("<i2"), data="SS")),
    "15 bits that say 16": (STORED, LITTLE, table(curve(15))),
    "16 bits that say 12": (STORED, LITTLE, table(curve(16), depth=12)),
    "bytes in words": (STORED, LITTLE, table(curve(8), depth=8)),
    "bytes in the high half of words": (STORED, LITTLE, table(curve(8) << 8, depth=8)),
    "packed bytes": (STORED, LITTLE, table(curve(8, "u1"), depth=8)),
    "packed bytes as numbers": (STORED, LITTLE, table(curve(8, "u1").view("<u2"), depth=8, count=4096, data="US")),
    "big-endian": (STORED, BIG, table(curve(16, ">u2"))),
    "big-endian packed bytes": (STORED, BIG, table(curve(8, "u1").view("<u2").byteswap(), depth=8, count=4096)),
    "left in the other byte order": (STORED, BIG, table(curve(12))),
    "signed start": (SIGNED, IMPLICIT, table(curve(16), -2048, descriptor="SS")),
    "signed start written unsigned": (SIGNED, LITTLE, table(curve(16), 65536 - 2048)),
    "high start written signed": (STORED + 40_000, LITTLE, table(curve(16), 40_000 - 65536, descriptor="SS")),
    "65,536 entries": (STORED, LITTLE, table(np.pad(curve(16), (0, 65536 - 4096), "edge"))),
    "fewer entries than it says": (STORED, LITTLE, table(curve(16)[:-1], count=4096)),
}


@pytest.mark.parametrize("sequence", ["VOILUTSequence", "ModalityLUTSequence"])
@pytest.mark.parametrize("form", TABLES)
def test_a_lookup_table(form, sequence):
    cells, syntax, items = TABLES[form]
    beaten = WINDOW if sequence == "VOILUTSequence" else {"RescaleSlope": -1, "RescaleIntercept": 0}
    assert gap(shown(cells, 16, syntax, **{sequence: items}, **beaten), CURVED) <= 1


def test_a_voi_lut_starts_below_zero_after_a_rescale():
    items = table(curve(16), 65536 - 1024)
    assert gap(shown(STORED, 12, IMPLICIT, RescaleSlope=1, RescaleIntercept=-1024, VOILUTSequence=items), CURVED) <= 1


@pytest.mark.parametrize("form", TABLES)
def test_a_palette(form):
    cells, syntax, (entry,) = TABLES[form]
    tags = {
        f"{colour}PaletteColorLookupTable{part}": (entry[f"LUT{part}"].VR, entry[f"LUT{part}"].value)
        for colour in ("Red", "Green", "Blue")
        for part in ("Descriptor", "Data")
    }
    assert gap(shown(cells, 16, syntax, PhotometricInterpretation="PALETTE COLOR", **tags), CURVED) <= 1


def test_a_palette_in_segments():
    tags, segments = {}, np.array([0, 1, 0, 1, 255, 65535], "<u2").tobytes()
    for colour in "Red", "Green", "Blue":
        tags[f"{colour}PaletteColorLookupTableDescriptor"] = "US", [256, 0, 16]
        tags[f"Segmented{colour}PaletteColorLookupTableData"] = "OW", segments
    assert gap(shown(BYTES, 8, PhotometricInterpretation="PALETTE COLOR", **tags), RAMP) == 0


@pytest.mark.parametrize(
    "tags",
    [
        {"WindowCenter": b"4095,5\\10", "WindowWidth": b"8192,0\\20", "RescaleSlope": b"1,5"},
        {"WindowCenter": 4096, "WindowWidth": 8192, "RescaleSlope": 1.5, "VOILUTSequence": [item()]},
        {"WindowCenter": 4096, "WindowWidth": 8192, "RescaleSlope": 1.5, "ModalityLUTSequence": [item()]},
        {"WindowCenter": 4096, "WindowWidth": 8192, "RescaleSlope": 1.5, "VOILUTSequence": table(curve(16), 20_000)},
    ],
)
def test_a_good_window_is_used_whatever_is_around_it(tags):
    assert gap(shown(STORED, **tags), RAMP * 0.75) <= 1


@pytest.mark.parametrize(
    ("centre", "width"),
    [
        (128, 256),
        (512, 1024),
        (8192, 16384),
        (32768, 65536),
        (30_000, 4096),
        (-900, 400),
        (2048, 1e6),
        (9, 0),
        (b"NaN", b"x"),
    ],
)
def test_a_window_that_misses_the_pixels_gives_way_to_their_range(centre, width):
    assert gap(shown(STORED, WindowCenter=centre, WindowWidth=width), RAMP) <= 1


@pytest.mark.parametrize(("centre", "width"), [(2048, 400), (600, 400), (3500, 1000), (2048, 12_000)])
def test_a_chosen_window_is_obeyed_however_large_the_background(centre, width):
    cells = np.pad(STORED, ((0, 640), (0, 0)))
    expected = ((cells - (centre - 0.5)) / (width - 1) + 0.5).clip(0, 1)
    assert gap(shown(cells, WindowCenter=centre, WindowWidth=width), np.rint(expected * 255)) == 0


def edited(stream, marker, offset, value):
    at = stream.index(marker) + offset
    return stream[:at] + value + stream[at + len(value) :]


SLIPS = {
    "spectrum ends at 0": lambda stream: edited(stream, b"\xff\xda", 8, b"\0"),
    "successive approximation": lambda stream: edited(stream, b"\xff\xda", 7, b"\x01\x00\x11"),
    "no end marker": lambda stream: stream[: stream.rindex(b"\xff\xd9")],
    "bytes after the end": lambda stream: stream + b"\x01\xff\x02\x03",
    "bytes before the start": lambda stream: b"\0\0" + stream,
    "bytes between segments": lambda stream: stream.replace(b"\xff\xdb", b"\0\x01\x02\xff\xdb", 1),
    "an unknown JFIF version": lambda stream: edited(stream, b"JFIF", 5, b"\x09"),
}
JPEG = encoded(BYTES, "JPEG", quality=98)


@pytest.mark.parametrize("slip", SLIPS)
def test_a_slip_in_a_jpeg_stream_is_forgiven(slip):
    assert gap(decode(wrapping(SLIPS[slip](JPEG), BYTES, 8, uid.JPEGBaseline8Bit)).pixels, RAMP) <= 2


@pytest.mark.parametrize(
    "make",
    [
        lambda: wrapping(JPEG, BYTES, 8, uid.JPEGLosslessSV1),
        lambda: wrapping(JPEG, STORED, 12, uid.JPEGExtended12Bit),
        lambda: wrapping(JPEG, BYTES.T, 8, uid.JPEGBaseline8Bit),
        lambda: with_stream(dicom(STORED, 12, uid.JPEGLSLossless), bytes, uid.JPEG2000),
        lambda: with_stream(dicom(STORED, 12, uid.JPEG2000Lossless), bytes, uid.JPEGLossless),
    ],
)
def test_a_stream_is_believed_over_the_tags(make):
    assert gap(decode(make()).pixels, RAMP) <= 2


@pytest.mark.parametrize("syntax", [uid.JPEGLSLossless, uid.JPEG2000Lossless])
def test_other_streams_may_lack_their_end_marker_and_no_more(syntax):
    data = dicom(STORED, 12, syntax)
    assert gap(decode(with_stream(data, SLIPS["no end marker"])).pixels, RAMP) <= 1
    with pytest.raises(ImageError, match="cannot be decoded"):
        decode(with_stream(data, lambda stream: stream[: len(stream) // 2]))


def test_a_jpeg_stream_that_is_cut_short_is_refused():
    noise = np.random.default_rng(0).integers(0, 256, (64, 256), np.uint8)
    stream = encoded(noise, "JPEG")
    with pytest.raises(ImageError, match="JPEG Baseline"):
        decode(wrapping(stream[: len(stream) // 2], noise, 8, uid.JPEGBaseline8Bit))
