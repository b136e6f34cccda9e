"""The pixels behind the rows of a manifest: as a network sees them, and as thumbnails."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from cxrflow.data.cache import sharing
from cxrflow.data.cache.pixels import Reach, pixel_store, prepared_store, thumbnail_store
from cxrflow.data.cache.scan import scan
from cxrflow.data.cache.store import Store
from cxrflow.data.manifest import Fold
from cxrflow.errors import CxrflowError
from cxrflow.files import read_json, require_format, write_json
from cxrflow.imaging.transforms import THUMBNAIL
from cxrflow.recipes.schema import Preprocess

FORMAT = 1
IN_CACHE = "in-cache.json"  # In the place of the stores, in what a pod writes.


@dataclass(frozen=True)
class Images:
    steps: Preprocess
    prepared: Store
    thumbnails: Store
    decoded: int = 0  # How many were not in the cache.

    @classmethod
    def read(cls, folder: Path, steps: Preprocess) -> "Images":
        if (folder / IN_CACHE).exists():
            require_format("the output of preprocess", read_json(folder / IN_CACHE)["format"], FORMAT)
            if not (shared := sharing.current()):
                raise CxrflowError("preprocess ran in a pod, so this step has to as well: set CXRFLOW_STATELESS=true")
            return cls(steps, pixel_store(shared.cache, steps), thumbnail_store(shared.cache))
        size = steps.size
        return cls(steps, Store(folder / "pixels", (size, size)), Store(folder / "thumbnails", (THUMBNAIL, THUMBNAIL)))

    def write(self, folder: Path, fold: Fold) -> None:
        """A pod's pixels stay in the object store, since Kubeflow would copy an artifact whole to each later pod."""
        if self.prepared.is_shared:
            write_json(folder / IN_CACHE, {"format": FORMAT})
            return
        used = list(fold.used()["hash"])
        self.prepared.export(used, folder / "pixels")
        self.thumbnails.export([*used, *fold.wrong_kind()["hash"]], folder / "thumbnails")


@dataclass(frozen=True)
class Loader:
    root: Path  # What the rows' files are relative to.
    cache: Path
    reach: Reach = lambda: None

    def of_rows(self, rows: pd.DataFrame, steps: Preprocess) -> Images:
        prepared, decoded = prepared_store(self.cache, steps, self._paths(rows), self.reach)
        return Images(steps, prepared, self._thumbnails(rows), decoded)

    def of_fold(self, fold: Fold, steps: Preprocess) -> Images:
        self._thumbnails(fold.wrong_kind())  # For the input guard.
        return self.of_rows(fold.used(), steps)

    def _thumbnails(self, rows: pd.DataFrame) -> Store:
        store = thumbnail_store(self.cache)
        if not (missing := store.missing(rows["hash"])):
            return store
        scan(self._paths(rows[rows["hash"].isin(missing)]), self.cache, self.reach())
        return thumbnail_store(self.cache)

    def _paths(self, rows: pd.DataFrame) -> dict[str, Path]:
        return {key: self.root / file for key, file in zip(rows["hash"], rows["file"], strict=True)}
