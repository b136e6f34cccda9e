"""Carrying the workspace's caches from pod to pod, in the object store. A pod fetches only what it asks for.

What is not a store's block is an entry: a folder or a file. It travels as one zip archive, so it arrives whole and
checksummed or not at all.
"""

import tempfile
import threading
import zipfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from cxrflow.data.cache.pixels import decoded_folder
from cxrflow.data.cache.pruning import TRAINED
from cxrflow.data.cache.sharing import Span, sharing
from cxrflow.errors import CxrflowError
from cxrflow.object_store import CONNECTIONS, Prefix
from cxrflow.pipeline.blocks import Blocks, noting

SAVE_SECONDS = 300.0  # A pod that is killed loses no more work than this.
ROOM = 2 * 2**30  # Bytes of blocks on a pod's disk.

_DECODED = decoded_folder(Path())
# The entries under .cxrflow/cache that outlive a pod.
SAVED = (f"{_DECODED}/facts/*", f"{_DECODED}/copies.parquet", f"{_DECODED}/searches/*/*", *TRAINED)

_Files = dict[Path, tuple[int, int]]  # The size and time of each.


@contextmanager
def carried(cache: Path, remote: Prefix, span: Span | None = None, room: float = ROOM) -> Iterator[None]:
    """Save what changes, as it goes and when it ends, however it ends."""
    mirror, ended = _Mirror(cache, remote, span, room), threading.Event()

    def keep_saving() -> None:
        while not ended.wait(SAVE_SECONDS):
            mirror.save()

    cache.mkdir(parents=True, exist_ok=True)
    saver = threading.Thread(target=keep_saving, daemon=True)
    saver.start()
    try:
        with sharing(mirror):
            yield
    finally:
        ended.set()
        saver.join()
        mirror.save()


@dataclass
class _Mirror(Blocks):
    _saved: dict[Path, _Files] = field(default_factory=dict)
    _asked: set[tuple[Path, str]] = field(default_factory=set)
    _moving: threading.Lock = field(default_factory=threading.Lock)

    def bring(self, folder: Path, start: str) -> None:
        if (folder, start) in self._asked:
            return
        self._asked.add((folder, start))
        with self._moving, noting("the cache was not fetched"), ThreadPoolExecutor(CONNECTIONS) as pool:
            there = {folder / name.removesuffix(".zip") for name in self.listed(folder, start) if name.endswith(".zip")}
            list(pool.map(self._fetch_one, new := there - self._entries().keys()))
            self._saved |= {entry: files for entry, files in self._entries().items() if entry in new}

    def drop(self, folder: Path, start: str) -> None:
        with noting("the cache was not cleared"):
            for name in self.listed(folder, start):
                self.remote.delete(self.name_of(folder / name))

    def save(self) -> None:
        with self._moving, noting("the cache was not saved"), ThreadPoolExecutor(CONNECTIONS) as pool:
            entries = self._entries()
            changed = [entry for entry, files in entries.items() if files != self._saved.get(entry)]
            list(pool.map(self._save_one, changed, map(entries.get, changed)))
            # A step removes what it found to be corrupt, and the checkpoints of a training that has ended.
            for entry in self._saved.keys() - entries.keys():
                self.remote.delete(self._archive(entry))
                del self._saved[entry]

    def _archive(self, entry: Path) -> str:
        return f"{self.name_of(entry)}.zip"

    def _fetch_one(self, entry: Path) -> None:
        with noting(f"{self._archive(entry)} was not fetched"), self._scratch() as scratch:
            try:
                with zipfile.ZipFile(self.remote.download(self._archive(entry), scratch / "entry.zip")) as archive:
                    archive.extractall(scratch / "files")
            except zipfile.BadZipFile:
                self.remote.delete(self._archive(entry))
                raise CxrflowError("it was corrupt, and has been dropped") from None
            entry.parent.mkdir(parents=True, exist_ok=True)
            (scratch / "files" / entry.name).replace(entry)

    def _save_one(self, entry: Path, files: _Files) -> None:
        with self._scratch() as scratch:
            with zipfile.ZipFile(scratch / "entry.zip", "w") as archive:
                for path in files:
                    archive.write(path, path.relative_to(entry.parent))
            # The step may be writing to it still. It is then saved next time.
            if _described(list(files)) == files:
                self.remote.upload(scratch / "entry.zip", self._archive(entry))
                self._saved[entry] = files

    def _entries(self) -> dict[Path, _Files]:
        entries = {}
        for entry in (path for pattern in SAVED for path in self.cache.glob(pattern)):
            inside = (file for file in (entry, *entry.rglob("*")) if _is_kept(file.relative_to(self.cache)))
            if files := list(filter(Path.is_file, inside)):
                entries[entry] = _described(files)
        return entries

    @contextmanager
    def _scratch(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self.cache, prefix=".partial-") as folder:
            yield Path(folder)


def _is_kept(path: Path) -> bool:
    return path.suffix != ".lock" and not any(part.startswith(".") for part in path.parts)


def _described(files: list[Path]) -> _Files:
    return {path: ((status := path.stat()).st_size, status.st_mtime_ns) for path in files}
