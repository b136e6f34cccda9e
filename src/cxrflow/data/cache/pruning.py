"""Freeing the space that a workspace's caches take."""

import shutil
import time
from pathlib import Path

from cxrflow.data.cache.pixels import decoded_folder

TRAINED = ("backbones/*", "networks/*", "guards/*", "checkpoints/*")  # What train keeps in the cache.


def prune(cache: Path, days: float) -> int:
    """Remove the entries that have not changed for `days`, and return their bytes.

    What is known of each image and its copies stays. It is small, and `cxrflow evaluate` finds overlap with it.
    """
    decoded = decoded_folder(cache)
    entries = [
        *(folder for folder in cache.glob("decoder-*") if folder != decoded),
        *(folder for kind in ("pixels", "features") for folder in decoded.glob(f"{kind}-*")),
        *(path for pattern in (*TRAINED, "bundles/*", "downloads/*") for path in cache.glob(pattern)),
    ]
    freed = 0
    for entry in filter(Path.is_dir, entries):
        files = [path.lstat() for path in (entry, *entry.rglob("*"))]
        if max(file.st_mtime for file in files) <= time.time() - days * 86400:
            shutil.rmtree(entry)
            freed += sum(file.st_size for file in files)
    return freed
