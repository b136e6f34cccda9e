"""Adding data from an s3:// prefix."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cxrflow import progress
from cxrflow.imaging.folders import wanted
from cxrflow.object_store import CONNECTIONS, Prefix


def download_prefix(url: str, folder: Path) -> None:
    prefix = Prefix.open(url)
    # `wanted` also drops keys with a `..` part, which would otherwise land outside the folder.
    names = list(filter(wanted, prefix.names()))
    with ThreadPoolExecutor(CONNECTIONS) as pool, progress.bar("downloading", len(names)) as advance:
        for _ in pool.map(lambda name: prefix.download(name, folder / name.lstrip("/")), names):
            advance(1)
