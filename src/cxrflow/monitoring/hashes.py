"""The keyed hashes by which an answer is found again. Without the key, nothing can be guessed from them."""

import hashlib
import mmap
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cxrflow.imaging.details import identifier
from cxrflow.imaging.radiograph import Grey
from cxrflow.inference.bundle import keyed_hashes

_BLOCKS, _BLOCK = 16, 2048


def as_text(hashes: NDArray[np.uint64]) -> list[str]:
    return hashes.tobytes().hex(" ", 8).split()


def hashed(key: bytes, kind: str, name: str) -> str:
    """A patient's or an image's is the one that a bundle has for those that it learned from."""
    return keyed_hashes(key, [f"{kind}:{name}"]).tobytes().hex()


def of_id(key: bytes, kind: str, text: str | None) -> str | None:
    """Of a study UID, an accession number or a patient id, however it is spelled."""
    name = identifier(text)
    return hashed(key, kind, f"/{name}" if kind == "patient" else name) if name else None


def of_bytes(key: bytes, data: bytes | mmap.mmap) -> str:
    """Of its length and 32 KiB from all over it. Hashing a whole DICOM file would take a tenth of an answer's time."""
    digest, last = hashlib.sha256(), len(data) - _BLOCK
    for at in range(_BLOCKS):
        start = max(0, last * at // (_BLOCKS - 1))
        digest.update(data[start : start + _BLOCK])
    return hashed(key, "file", f"{len(data)}:{digest.hexdigest()}")


def of_file(key: bytes, path: Path) -> str:
    if not path.stat().st_size:
        return of_bytes(key, b"")
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return of_bytes(key, data)


def of_picture(key: bytes, thumbnail: Grey) -> str:
    """It outlasts a change of tags, or of lossless compression."""
    return hashed(key, "picture", hashlib.sha256(thumbnail.tobytes()).hexdigest())
