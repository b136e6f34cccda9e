"""The pixels behind the rows of a manifest: as a network sees them, and as thumbnails."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from cxrflow.data.cache.pixels import prepared_store, thumbnail_store
from cxrflow.data.cache.scan import scan
from cxrflow.data.cache.store import Store
from cxrflow.data.manifest import Fold
from cxrflow.imaging.transforms import THUMBNAIL
from cxrflow.recipes.schema import Preprocess


@dataclass(frozen=True)
class Images:
    steps: Preprocess
    prepared: Store
    thumbnails: Store
    decoded: int = 0  # How many were not in the cache.

    @classmethod
    def read(cls, folder: Path, steps: Preprocess) -> "Images":
        size = steps.size
        return cls(steps, Store(folder / "pixels", (size, size)), Store(folder / "thumbnails", (THUMBNAIL, THUMBNAIL)))

    def write(self, folder: Path, fold: Fold) -> None:
        used = list(fold.used()["hash"])
        self.prepared.export(used, folder / "pixels")
        self.thumbnails.export([*used, *fold.wrong_kind()["hash"]], folder / "thumbnails")


@dataclass(frozen=True)
class Loader:
    root: Path  # What the rows' files are relative to.
    cache: Path
    fetch: Callable[[], None] = lambda: None  # Brings the files. It is called only if any is needed.

    def of_rows(self, rows: pd.DataFrame, steps: Preprocess) -> Images:
        prepared, decoded = prepared_store(self.cache, steps, self._paths(rows), self.fetch)
        return Images(steps, prepared, self._thumbnails(rows), decoded)

    def of_fold(self, fold: Fold, steps: Preprocess) -> Images:
        self._thumbnails(fold.wrong_kind())  # For the input guard.
        return self.of_rows(fold.used(), steps)

    def _thumbnails(self, rows: pd.DataFrame) -> Store:
        paths, store = self._paths(rows), thumbnail_store(self.cache)
        if not (missing := store.missing(paths)):
            return store
        self.fetch()  # The manifest was built on another machine.
        scan({key: paths[key] for key in missing}, self.cache)
        return thumbnail_store(self.cache)

    def _paths(self, rows: pd.DataFrame) -> dict[str, Path]:
        return {key: self.root / file for key, file in zip(rows["hash"], rows["file"], strict=True)}
