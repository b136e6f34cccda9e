"""Arrays stored by content hash, in shards that are written once and never changed.

A shard is `NAME.rows` (the arrays, end to end) and `NAME.json` (their keys and checksums). The second is
written last, so a killed writer leaves nothing that a reader would trust.
"""

import os
import shutil
import uuid
import zlib
from collections.abc import Iterable, Sequence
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
        if not arrays:
            return
        name = uuid.uuid4().hex
        rows = np.stack(list(arrays.values())).astype(self.dtype, copy=False).reshape(-1, *self.shape)
        with whole_file(self.folder / f"{name}.rows") as scratch:
            scratch.write_bytes(rows.tobytes())
        checksums = {key: zlib.crc32(row.data) for key, row in zip(arrays, rows, strict=True)}
        write_json(self.folder / f"{name}.json", checksums)
        self._register(name, checksums)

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
