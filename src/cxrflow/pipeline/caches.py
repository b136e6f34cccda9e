"""Carrying the workspace's caches from pod to pod, in the object store.

An entry is a folder, a file, or the two files of a shard. It travels as one zip archive, so it arrives whole and
checksummed or not at all. A cache only saves time, so trouble here is noted and stops nothing.
"""

import tempfile
import threading
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from cxrflow import progress
from cxrflow.data.cache.pixels import decoded_folder, steps_key
from cxrflow.data.cache.pruning import TRAINED
from cxrflow.data.storage.s3 import CONNECTIONS, Prefix
from cxrflow.errors import CxrflowError, first_line
from cxrflow.recipes.schema import Recipe

FOLDER = "cache/1/"  # The number is the format.
SAVE_SECONDS = 300.0  # A pod that is killed loses no more work than this.

_SCANNED = ("{decoded}/facts/*", "{decoded}/thumbnails/*")
_PIXELS, _FEATURES = "{decoded}/pixels-{pixels}/*", "{decoded}/features-*/*"
# The entries under .cxrflow/cache that each step uses.
USED = {
    "ingest": (*_SCANNED, "{decoded}/signatures/*", "{decoded}/copies*"),
    "preprocess": (*_SCANNED, _PIXELS),
    "train": (_FEATURES, *TRAINED),
    "evaluate": (_PIXELS, _FEATURES),
}

_Files = dict[Path, tuple[int, int]]  # The size and time of each.


@contextmanager
def carried(step: str, recipe: Recipe, cache: Path, remote: Prefix) -> Iterator[None]:
    """Fetch what the step uses. Save what it changes, as it goes and when it ends, however it ends."""
    names = {"decoded": decoded_folder(Path()), "pixels": steps_key(recipe.preprocess)}
    mirror = _Mirror(cache, remote, [pattern.format(**names) for pattern in USED.get(step, ())])
    ended = threading.Event()

    def keep_saving() -> None:
        while not ended.wait(SAVE_SECONDS):
            mirror.save()

    mirror.fetch()
    saver = threading.Thread(target=keep_saving, daemon=True)
    saver.start()
    try:
        yield
    finally:
        ended.set()
        saver.join()
        mirror.save()


@dataclass(frozen=True)
class _Mirror:
    cache: Path
    remote: Prefix
    patterns: list[str]
    saved: dict[str, _Files] = field(default_factory=dict)

    def fetch(self) -> None:
        with _noting("the cache was not fetched"), ThreadPoolExecutor(CONNECTIONS) as pool:
            self.cache.mkdir(parents=True, exist_ok=True)
            names = [
                name
                for pattern in self.patterns
                for name in self.remote.names(FOLDER + pattern.partition("*")[0])
                if fnmatchcase(name, f"{FOLDER}{pattern}.zip") and "/." not in name
            ]
            list(pool.map(self._fetch_one, names))
            self.saved.update(self._entries())

    def save(self) -> None:
        with _noting("the cache was not saved"), ThreadPoolExecutor(CONNECTIONS) as pool:
            entries = self._entries()
            changed = [entry for entry, files in entries.items() if files != self.saved.get(entry)]
            list(pool.map(self._save_one, changed, map(entries.get, changed)))
            # A step removes what it found to be corrupt, and the checkpoints of a training that has ended.
            for entry in self.saved.keys() - entries.keys():
                self.remote.delete(f"{FOLDER}{entry}.zip")
                del self.saved[entry]

    def _fetch_one(self, name: str) -> None:
        with _noting(f"{name} was not fetched"), self._scratch() as scratch:
            try:
                with zipfile.ZipFile(self.remote.download(name, scratch / "entry.zip")) as archive:
                    archive.extractall(scratch / "files")
            except zipfile.BadZipFile:
                self.remote.delete(name)
                raise CxrflowError("it was corrupt, and has been dropped") from None
            parent = (self.cache / name.removeprefix(FOLDER)).parent
            parent.mkdir(parents=True, exist_ok=True)
            for path in (scratch / "files").iterdir():
                path.replace(parent / path.name)

    def _save_one(self, entry: str, files: _Files) -> None:
        with self._scratch() as scratch:
            with zipfile.ZipFile(scratch / "entry.zip", "w") as archive:
                for path in files:
                    archive.write(path, path.relative_to((self.cache / entry).parent))
            # The step may be writing to it still. It is then saved next time.
            if _described(list(files)) == files:
                self.remote.upload(scratch / "entry.zip", f"{FOLDER}{entry}.zip")
                self.saved[entry] = files

    def _entries(self) -> dict[str, _Files]:
        entries: dict[str, _Files] = defaultdict(dict)
        for path in (path for pattern in self.patterns for path in self.cache.glob(pattern)):
            entry, inside = (path, path.rglob("*")) if path.is_dir() else (path.with_suffix(""), iter([path]))
            if files := [file for file in inside if _is_kept(file.relative_to(self.cache)) and file.is_file()]:
                entries[entry.relative_to(self.cache).as_posix()] |= _described(files)
        return entries

    @contextmanager
    def _scratch(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self.cache, prefix=".partial-") as folder:
            yield Path(folder)


def _is_kept(path: Path) -> bool:
    return path.suffix != ".lock" and not any(part.startswith(".") for part in path.parts)


def _described(files: list[Path]) -> _Files:
    return {path: ((status := path.stat()).st_size, status.st_mtime_ns) for path in files}


@contextmanager
def _noting(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The store, the disk and a damaged archive each have errors of their own.
        progress.note(f"{what}: {first_line(error)}")
