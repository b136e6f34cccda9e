"""The blocks of a pod's stores, in the object store. Each is sent as it is written, and fetched when it is read."""

import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path
from typing import BinaryIO

from cxrflow import progress
from cxrflow.data.cache.sharing import Span, may_hold
from cxrflow.errors import CxrflowError, first_line
from cxrflow.object_store import CONNECTIONS, Prefix

FOLDER = "cache/2/"  # The number is the format.


@dataclass
class Blocks:
    cache: Path
    remote: Prefix
    span: Span | None  # Of a shard, which needs to know of no other images.
    room: float  # Bytes. Beyond that, the blocks that came first leave the disk.
    _sizes: dict[Path, dict[str, int]] = field(default_factory=dict)  # By store, of those in the object store.
    _held: dict[Path, int] = field(default_factory=dict)  # Those that are on the disk too.
    _fetching: dict[Path, threading.Lock] = field(default_factory=dict)
    _counting: threading.Lock = field(default_factory=threading.Lock)

    def name_of(self, path: Path) -> str:
        return FOLDER + path.relative_to(self.cache).as_posix()

    def listed(self, folder: Path, start: str = "") -> dict[str, int]:
        """The size of each object that lies directly in a folder, and may concern this pod."""
        sizes = self.remote.sizes((above := f"{self.name_of(folder)}/") + start)
        sizes = {name.removeprefix(above): size for name, size in sizes.items()}
        return {name: size for name, size in sizes.items() if "/" not in name and may_hold(name, self.span)}

    def blocks(self, folder: Path) -> Mapping[str, int]:
        if folder not in self._sizes:
            sizes = self._sizes[folder] = {}
            with noting("the cache was not fetched"), ThreadPoolExecutor(CONNECTIONS) as pool:
                found = self.listed(folder)
                names = [name[:-5] for name in found if name.endswith(".json") and f"{name[:-5]}.rows" in found]
                folder.mkdir(parents=True, exist_ok=True)
                indices = [folder / f"{name}.json" for name in names]
                for index, content in zip(indices, pool.map(self.remote.read, map(self.name_of, indices)), strict=True):
                    index.write_bytes(content)
                    sizes[index.stem] = found[f"{index.stem}.rows"]
        return self._sizes[folder]

    def add_block(self, block: Path) -> None:
        with noting("the cache was not saved"):
            for path in block, block.with_suffix(".json"):
                self.remote.write(self.name_of(path), path.read_bytes())
            self._sizes[block.parent][block.stem] = block.stat().st_size
            self._hold(block).close()

    def bring_blocks(self, blocks: Collection[Path]) -> None:
        """As many of the first as there is room for."""
        away = [block for block in blocks if not block.exists()]
        totals = accumulate(self._sizes[block.parent][block.stem] for block in away)
        with ThreadPoolExecutor(CONNECTIONS) as pool:
            fitting = (block for block, total in zip(away, totals, strict=True) if total < self.room / 2)
            list(pool.map(lambda block: self.open_block(block).close(), fitting))

    def open_block(self, block: Path) -> BinaryIO:
        with self._counting:
            fetching = self._fetching.setdefault(block, threading.Lock())
        with fetching:
            try:
                return block.open("rb", buffering=0)
            except FileNotFoundError:
                (scratch := block.with_name(f".partial-{block.name}")).write_bytes(self._read(block))
                scratch.replace(block)
                return self._hold(block)

    def read_rows(self, rows: Sequence[tuple[Path, int]], size: int) -> list[bytes]:
        with ThreadPoolExecutor(CONNECTIONS) as pool:
            return list(pool.map(lambda row: self._read(row[0], range(row[1] * size, (row[1] + 1) * size)), rows))

    def _read(self, block: Path, part: range | None = None) -> bytes:
        try:
            return self.remote.read(self.name_of(block), part)
        except CxrflowError as error:
            raise CxrflowError(f"the cache was lost while it was in use, so try again: {error}") from error

    def _hold(self, block: Path) -> BinaryIO:
        """Returns it opened. An open block can still be read once it has left the disk."""
        with self._counting:
            opened = block.open("rb", buffering=0)
            self._held[block] = block.stat().st_size
            over = sum(self._held.values()) - self.room
            while over > 0:
                over -= self._held.pop(oldest := next(iter(self._held)))
                oldest.unlink()
        return opened


@contextmanager
def noting(what: str) -> Iterator[None]:
    """A cache only saves time, so trouble with it is noted and stops nothing."""
    try:
        yield
    except Exception as error:  # The store, the disk and a damaged archive each have errors of their own.
        progress.note(f"{what}: {first_line(error)}")
