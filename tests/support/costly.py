"""Small files, within the limits on bytes and pixels, that ask a decoder for gigabytes or minutes."""

import struct
import zlib

import numpy as np
from PIL import Image
from pydicom import uid

from tests.support.dicom import DEFLATED, IMPLICIT, STORED, wrapping, written
from tests.support.images import encoded

TINY = np.zeros((8, 8), np.uint8)


def jpeg_2000(side, tile, components):
    stream = encoded(TINY, "JPEG2000", no_jp2=True)
    size = struct.pack(">HH8IH", 38 + 3 * components, 0, side, side, 0, 0, tile, tile, 0, 0, components)
    return stream[:4] + size + b"\x07\x01\x01" * components + stream[45:]


def jpeg_with_scans(side, count):
    stream = encoded(Image.new("L", (side, side)), "JPEG", progressive=True)
    last = stream[stream.rindex(b"\xff\xda") : -2]
    return stream[:-2] + last * count + stream[-2:]


def in_dicom(stream, side, syntax):
    return wrapping(stream, TINY, 8, syntax, Rows=side, Columns=side)


def deflated():
    """A gigabyte of zeros, after a syntax that lies far into the file."""
    syntax = b"\2\0\x10\0UI\x16\0" + DEFLATED.encode()
    packer = zlib.compressobj(wbits=-15)
    block = packer.compress(bytes(2**20)) + packer.flush(zlib.Z_FULL_FLUSH)
    return (
        bytes(128)
        + b"DICM\2\0\1\0OB\0\0"
        + struct.pack("<I", 4096)
        + bytes(4096)
        + syntax
        + block * 1024
        + packer.flush()
    )


def with_element(tag, value, length=None):
    """An implicit file that says it has 36 million pixels, with one more element before them."""
    data = written(STORED, 12, IMPLICIT, Rows=6000, Columns=6000)
    at = data.index(b"\xe0\x7f\x10\0")
    return data[:at] + struct.pack("<HHI", *divmod(tag, 2**16), length or len(value)) + value + data[at:]


def items(count):
    return b"\xfe\xff\0\xe0\0\0\0\0" * count


def tiff_with_one_tile(side):
    tags = {256: 8, 257: 8, 258: 8, 259: 8, 262: 1, 322: side, 323: side, 324: 8 + 2 + 12 * 9 + 4}
    packer = zlib.compressobj()
    start, block = (packer.compress(bytes(2**20)) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    tile = start + block * (side**2 >> 20)
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in (tags | {325: len(tile)}).items())
    return b"II*\0\x08\0\0\0\x09\0" + entries + bytes(4) + tile


def webp(side):
    """One colour takes no bits a pixel."""
    data = bytearray(encoded(TINY, "WEBP", lossless=True))
    data[21:25] = struct.pack("<I", (side - 1) << 14 | side - 1)
    return bytes(data)


def bmp(side):
    data = encoded(Image.new("RGB", (8, 8)), "BMP")
    return data[:18] + struct.pack("<ii", side, side) + data[26:]


def png_with(kind, content, count=1):
    chunk = struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))
    return encoded(TINY)[:33] + chunk * count + encoded(TINY)[33:]


def exif(entries):
    """Each entry is the whole block."""
    listed = b"".join(struct.pack("<HHII", tag, 7, 12 * entries, 8) for tag in range(1000, 1000 + entries))
    return b"II*\0\x08\0\0\0" + struct.pack("<H", entries) + listed + bytes(4)


COSTLY = {
    "JPEG 2000 components": lambda: in_dicom(jpeg_2000(6000, 6000, 100), 6000, uid.JPEG2000),
    "JPEG 2000 tiles": lambda: in_dicom(jpeg_2000(255, 1, 1), 255, uid.JPEG2000),
    "JPEG 2000 tiles, as a picture": lambda: jpeg_2000(255, 1, 4),
    "deflated": deflated,
    "JPEG scans": lambda: jpeg_with_scans(2000, 20_000),
    "JPEG scans, just under their limit": lambda: jpeg_with_scans(6300, 45),
    "JPEG scans in DICOM": lambda: in_dicom(jpeg_with_scans(2000, 20_000), 2000, uid.JPEGBaseline8Bit),
    "items": lambda: with_element(0x00540220, items(2_000_000)),
    "items of no stated length": lambda: with_element(
        0x00540220, items(2_000_000) + b"\xfe\xff\xdd\xe0\0\0\0\0", 2**32 - 1
    ),
    "window values": lambda: with_element(0x00281050, b"1\\" * 5_000_000),
    "character sets": lambda: with_element(0x00080005, b"A\\" * 5_000_000),
    "tag value": lambda: with_element(0x00185101, b"A" * 20_000_000),
    "RLE runs": lambda: in_dicom(struct.pack("<16I", 1, 64, *[0] * 14) + b"\x81\0" * 8_000_000, 8, uid.RLELossless),
    "TIFF tile": lambda: tiff_with_one_tile(40_000),
    "WebP": lambda: webp(6300),
    "BMP": lambda: bmp(6300),
    "PNG profiles": lambda: png_with(b"iCCP", b"a\0\0" + zlib.compress(bytes(10**6)), 7000),
    "PNG chunks": lambda: png_with(b"abCd", b"", 2_000_000),
    "EXIF entries": lambda: png_with(b"eXIf", exif(30_000)),
}
