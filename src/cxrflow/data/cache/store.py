"""Arrays stored by content hash, in blocks that are written once and never changed.

A block is `NAME.rows` (the arrays, end to end) and `NAME.json` (their keys and checksums). The second is
written last, so a killed writer leaves nothing that a reader would trust. In a pod, a store has the indices of the
other pods' blocks, and fetches their rows when they are read.
"""

import os
import shutil
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cxrflow.data.cache.sharing import name_for, shared_for
from cxrflow.errors import CxrflowError
from cxrflow.files import read_json, whole_file, write_json

REQUEST_BYTES = 2**17  # A request to the object store takes about as long as this much of a download.


class _Place(NamedTuple):
    block: str
    row: int
    checksum: int


class Store:
    def __init__(self, folder: Path, shape: tuple[int, ...], dtype: str = "uint8") -> None:
        self.folder, self.shape, self.dtype = folder, shape, np.dtype(dtype)
        self._row_bytes = int(np.prod(shape)) * self.dtype.itemsize
        self._places: dict[str, _Place] = {}
        self._shared = shared_for(folder)
        self._sizes = self._shared.blocks(folder) if self._shared else {}
        for index in sorted(folder.glob("*.json")):
            try:
                checksums = read_json(index)
                size = self._sizes.get(index.stem) or self._path(index.stem).stat().st_size
                if size == len(checksums) * self._row_bytes:
                    self._register(index.stem, checksums)
            except (ValueError, FileNotFoundError):
                continue  # Its rows count as missing, and are made again.

    @property
    def is_shared(self) -> bool:
        return self._shared is not None

    def missing(self, keys: Iterable[str]) -> list[str]:
        return [key for key in dict.fromkeys(keys) if key not in self._places]

    def add(self, arrays: dict[str, NDArray[Any]]) -> None:
        rows = {key: np.ascontiguousarray(array, self.dtype).reshape(self.shape) for key, array in arrays.items()}
        if rows:
            block, checksums = _write_block(self.folder, rows)
            self._register(block, checksums)
            if self._shared:
                self._shared.add_block(self._path(block))

    def bring(self, keys: Iterable[str]) -> None:
        """Say that all of these will be read, so that a pod fetches their blocks side by side."""
        if self._shared:
            self._shared.bring_blocks([*map(self._path, dict.fromkeys(self._places[key].block for key in keys))])

    def read(self, keys: Iterable[str]) -> NDArray[Any]:
        places = [self._places[key] for key in keys]
        return self._read(places, self._scattered(places))

    def one(self, key: str) -> NDArray[Any]:
        """For going through many, so a pod fetches its whole block."""
        return np.asarray(self._read([self._places[key]], {})[0])

    def export(self, keys: Sequence[str], folder: Path) -> None:
        """Make `folder` a store that holds at least `keys`, without copying where links are possible."""
        folder.mkdir(parents=True)
        for block in {self._places[key].block for key in keys}:
            for name in f"{block}.rows", f"{block}.json":
                try:
                    (folder / name).hardlink_to(self.folder / name)
                except OSError:
                    shutil.copyfile(self.folder / name, folder / name)

    def _read(self, places: list[_Place], fetched: dict[_Place, bytes]) -> NDArray[Any]:
        rows = np.empty((len(places), *self.shape), self.dtype)
        for row, place in zip(rows, places, strict=True):
            if place in fetched:
                row.data.cast("B")[: len(fetched[place])] = fetched[place]
            else:
                with self._open(place.block) as block:
                    block.seek(place.row * self._row_bytes)
                    block.readinto(row.data)  # type: ignore[attr-defined]
            if zlib.crc32(row.data) != place.checksum:
                self._drop(place.block)
                raise CxrflowError("a cached image was corrupt and has been dropped: run the command again")
        return rows

    def _scattered(self, places: list[_Place]) -> dict[_Place, bytes]:
        """Fetch the blocks that are worth it. Returns the rows of the others."""
        if not self._shared:
            return {}
        distinct = set(places)
        counts = Counter(place.block for place in distinct)
        away = {block: count for block, count in counts.items() if not self._path(block).exists()}
        cost = REQUEST_BYTES + self._row_bytes
        whole = {block for block, count in away.items() if count * cost >= self._sizes[block]}
        self._shared.bring_blocks([*map(self._path, whole)])
        wanted = [place for place in distinct if place.block in away and place.block not in whole]
        found = self._shared.read_rows([(self._path(place.block), place.row) for place in wanted], self._row_bytes)
        return dict(zip(wanted, found, strict=True))

    def _open(self, block: str) -> BinaryIO:
        try:
            return open(f"{self.folder}/{block}.rows", "rb", buffering=0)  # noqa: PTH123
        except FileNotFoundError:
            if not self._shared:
                raise
            return self._shared.open_block(self._path(block))

    def _drop(self, block: str) -> None:
        with suppress(FileNotFoundError):  # Emptied in place, so that every folder that links to the block drops it.
            os.truncate(self._path(block), 0)
        if self._shared:
            self._shared.drop(self.folder, f"{block}.")

    def _path(self, block: str) -> Path:
        return self.folder / f"{block}.rows"

    def _register(self, block: str, checksums: dict[str, int]) -> None:
        for row, (key, checksum) in enumerate(checksums.items()):
            self._places[key] = _Place(block, row, checksum)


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
            if left := {key: row for (key, crc), row in sound if wanted(key) and zlib.crc32(row.data) == crc}:
                _write_block(folder, left)
        index.unlink(missing_ok=True)
        rows.unlink()


def _write_block(folder: Path, rows: dict[str, NDArray[Any]]) -> tuple[str, dict[str, int]]:
    name, checksums = name_for(rows), {key: zlib.crc32(row.data) for key, row in rows.items()}
    with whole_file(folder / f"{name}.rows") as scratch:
        scratch.write_bytes(b"".join(row.data for row in rows.values()))
    write_json(folder / f"{name}.json", checksums)
    return name, checksums
