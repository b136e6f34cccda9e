"""The header of a JPEG or JPEG-LS stream (ITU-T T.81, annex B), and mending the slips that most codecs forgive."""

import re
import struct
from dataclasses import dataclass

import libjpeg
import numpy as np

from cxrflow.errors import ImageError

START, END = b"\xff\xd8", b"\xff\xd9"
BASELINE, EXTENDED, PROGRESSIVE, LOSSLESS, JPEG_LS = 0xC0, 0xC1, 0xC2, 0xC3, 0xF7
SEQUENTIAL = (BASELINE, EXTENDED)

_SCAN = 0xDA
_FRAMES = frozenset({*range(0xC0, 0xD0), 0xDE, JPEG_LS} - {0xC4, 0xC8, 0xCC})
_NOTES = frozenset({*range(0xE0, 0xF0), 0xFE})
_SEGMENT = re.compile(rb"\xff[\xc0-\xc7\xc9-\xcf\xda-\xef\xf7\xf8\xfe]")


@dataclass(frozen=True)
class Frame:
    kind: int
    precision: int
    rows: int
    columns: int
    components: int

    @property
    def pixels(self) -> int:
        return self.rows * self.columns


@dataclass(frozen=True)
class Header:
    segments: list[tuple[int, bytes]]  # A marker and its body each. The last is the first scan's.
    end: int

    @property
    def stray_bytes(self) -> int:
        return self.end - len(START) - sum(4 + len(body) for _, body in self.segments)

    @property
    def frame(self) -> Frame | None:
        """None unless there is exactly one."""
        found = [Frame(kind, *struct.unpack_from(">BHHB", body)) for kind, body in self.segments if kind in _FRAMES]
        return found[0] if len(found) == 1 else None


def header(data: bytes) -> Header | None:
    at, segments = max(data.find(START), 0) + len(START), list[tuple[int, bytes]]()
    while len(segments) < 256 and (found := _SEGMENT.search(data, at)):
        at = found.end() + max(int.from_bytes(data[found.end() : found.end() + 2]), 2)
        segments.append((found[0][1], data[found.end() + 2 : at]))
        if segments[-1][0] == _SCAN:
            return Header(segments, at)
    return None


def scans(data: bytes) -> int:
    """An upper bound: notes and thumbnails may hold the same two bytes."""
    return data.count(bytes([0xFF, _SCAN]))


def check_scans(data: bytes, pixels: int) -> None:
    """Encoders write about ten. Each costs a pass over the image, however few its bytes."""
    if (count := scans(data)) > (limit := 2**31 // max(pixels, 2**21)):
        raise ImageError("too_large", f"the JPEG image has {count:,} scans, over the limit of {limit:,} for its size")


def is_cut_short(data: bytes) -> bool:
    """The codec makes up what is missing. Without an end marker, a stream is whole if what follows changes nothing."""
    if END in data[-64:]:
        return False
    frame, stream = mended(data)
    return frame.kind != JPEG_LS and not np.array_equal(
        libjpeg.decode(stream), libjpeg.decode(stream[:-2] + b"\x55" * 64 + END)
    )


def mended(data: bytes) -> tuple[Frame, bytes]:
    """The stream without stray bytes, with its end marked, and with the fields that its mode fixes set rightly."""
    if not (found := header(data)) or not (frame := found.frame):
        raise ValueError("the JPEG stream has no header")
    parts = [START]
    for kind, body in found.segments:
        if kind in _NOTES and (frame.components == 1 or not body.startswith((b"JFIF", b"Adobe", b"mrfx"))):
            continue  # Only those three say anything about the pixels: how their colours are coded.
        if kind == BASELINE:
            kind = EXTENDED  # It is the same, and also allows 12 bits and more tables.
        elif kind == _SCAN and frame.kind in SEQUENTIAL:
            body = body[:-3] + bytes([0, 63, 0])
        elif kind == _SCAN and frame.kind == LOSSLESS:
            body = body[:-2] + bytes([0, body[-1] & 0x0F])
        parts.append(struct.pack(">BBH", 0xFF, kind, len(body) + 2) + body)
    end = data.rfind(END, found.end)
    return frame, b"".join([*parts, data[found.end : end if end > 0 else None], END])
