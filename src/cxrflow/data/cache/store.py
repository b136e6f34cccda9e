"""Arrays stored by content hash, in shards that are written once and never changed.

A shard is `NAME.rows` (the arrays, end to end) and `NAME.json` (their keys and checksums). The second is
written last, so a killed writer leaves nothing that a reader would trust.
"""

import os
import shutil
import uuid
import zlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cxrflow.errors import CxrflowError
from cxrflow.files import read_json, whole_file, write_json


class _Place(NamedTuple):
    shard: str
    row: int
    checksum: int


class Store:
    def __init__(self, folder: Path, shape: tuple[int, ...], dtype: str = "uint8") -> None:
        self.folder, self.shape, self.dtype = folder, shape, np.dtype(dtype)
        self._row_bytes = int(np.prod(shape)) * self.dtype.itemsize
        self._places: dict[str, _Place] = {}
        for index in sorted(folder.glob("*.json")):
            try:
                checksums = read_json(index)
                if index.with_suffix(".rows").stat().st_size == len(checksums) * self._row_bytes:
                    self._register(index.stem, checksums)
            except (ValueError, FileNotFoundError):
                continue  # Its rows count as missing, and are made again.

    def missing(self, keys: Iterable[str]) -> list[str]:
        return [key for key in dict.fromkeys(keys) if key not in self._places]

    def add(self, arrays: dict[str, NDArray[Any]]) -> None:
        rows = {key: np.ascontiguousarray(array, self.dtype).reshape(self.shape) for key, array in arrays.items()}
        self._register(*_write_shard(self.folder, rows))

    def read(self, keys: Iterable[str]) -> NDArray[Any]:
        places = [self._places[key] for key in keys]
        rows = np.empty((len(places), *self.shape), self.dtype)
        for row, place in zip(rows, places, strict=True):
            with open(f"{self.folder}/{place.shard}.rows", "rb", buffering=0) as shard:  # noqa: PTH123
                shard.seek(place.row * self._row_bytes)
                shard.readinto(row.data)
            if zlib.crc32(row.data) != place.checksum:
                # Emptied in place, so that every folder that links to the shard drops it.
                os.truncate(self.folder / f"{place.shard}.rows", 0)
                raise CxrflowError("a cached image was corrupt and has been dropped: run the command again")
        return rows

    def one(self, key: str) -> NDArray[Any]:
        return np.asarray(self.read([key])[0])

    def export(self, keys: Sequence[str], folder: Path) -> None:
        """Make `folder` a store that holds at least `keys`, without copying where links are possible."""
        folder.mkdir(parents=True)
        for shard in {self._places[key].shard for key in keys}:
            for name in f"{shard}.rows", f"{shard}.json":
                try:
                    (folder / name).hardlink_to(self.folder / name)
                except OSError:
                    shutil.copyfile(self.folder / name, folder / name)

    def _register(self, shard: str, checksums: dict[str, int]) -> None:
        for row, (key, checksum) in enumerate(checksums.items()):
            self._places[key] = _Place(shard, row, checksum)


def keep_only(folder: Path, wanted: Callable[[str], bool]) -> None:
    """Erase the other arrays from a store of any shape, and whatever a killed writer has left."""
    for rows in sorted(folder.glob("*.rows")):
        index = rows.with_suffix(".json")
        with suppress(ValueError, FileNotFoundError, ZeroDivisionError):
            checksums = read_json(index)
            if all(map(wanted, checksums)):
                continue
            arrays = np.fromfile(rows, np.uint8).reshape(len(checksums), -1)
            sound = zip(checksums.items(), arrays, strict=True)
            _write_shard(folder, {key: row for (key, crc), row in sound if wanted(key) and zlib.crc32(row.data) == crc})
        index.unlink(missing_ok=True)
        rows.unlink()


def _write_shard(folder: Path, rows: dict[str, NDArray[Any]]) -> tuple[str, dict[str, int]]:
    name, checksums = uuid.uuid4().hex, {key: zlib.crc32(row.data) for key, row in rows.items()}
    if rows:
        with whole_file(folder / f"{name}.rows") as scratch:
            scratch.write_bytes(b"".join(row.data for row in rows.values()))
        write_json(folder / f"{name}.json", checksums)
    return name, checksums
