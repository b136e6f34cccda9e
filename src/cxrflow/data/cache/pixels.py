"""The pixel stores of a workspace. They are shared between recipes, so an image is decoded only when new."""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TypeAlias

from cxrflow.data.cache.store import Store
from cxrflow.errors import CxrflowError
from cxrflow.imaging.decode import DECODER, decode, read_image
from cxrflow.imaging.parallel import in_chunks
from cxrflow.imaging.radiograph import Grey
from cxrflow.imaging.transforms import THUMBNAIL, prepare
from cxrflow.recipes.schema import Preprocess

Fetch: TypeAlias = Callable[[str], bytes]  # From a hash to its content, where the files are not on this machine.
Reach: TypeAlias = Callable[[], Fetch | None]  # Makes the files readable. It is called only if any is needed.


def content_hash(data: bytes) -> str:
    """The hash that DVC gives the same file."""
    return hashlib.md5(data, usedforsecurity=False).hexdigest()


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def file_hashes(root: Path, files: Iterable[str]) -> dict[str, str]:
    chunks = in_chunks(lambda file: file_hash(root / file), list(files), "reading files")
    return {file: key for chunk, keys in chunks for file, key in zip(chunk, keys, strict=True)}


def read_unchanged(paths: Mapping[str, Path], expected: str, fetch: Fetch | None = None) -> bytes:
    if fetch:
        return fetch(expected)
    data = read_image(paths[expected])
    if content_hash(data) != expected:
        raise CxrflowError("a file under data/ changed after it was versioned: run the command again")
    return data


def decoded_folder(cache: Path) -> Path:
    """Holds everything that was worked out from decoded pixels."""
    return cache / f"decoder-{DECODER}"


def thumbnail_store(cache: Path) -> Store:
    return Store(decoded_folder(cache) / "thumbnails", (THUMBNAIL, THUMBNAIL))


def steps_key(steps: Preprocess) -> str:
    return content_hash(steps.model_dump_json().encode())[:16]


def pixel_store(cache: Path, steps: Preprocess) -> Store:
    return Store(decoded_folder(cache) / f"pixels-{steps_key(steps)}", (steps.size, steps.size))


def prepared_store(
    cache: Path, steps: Preprocess, paths: Mapping[str, Path], reach: Reach = lambda: None
) -> tuple[Store, int]:
    """A store that holds the image of each hash in `paths`, and how many had to be decoded."""
    store = pixel_store(cache, steps)
    new = store.missing(paths)
    fetch = reach() if new else None

    def make(key: str) -> Grey:
        return prepare(decode(read_unchanged(paths, key, fetch)).pixels, steps)

    for keys, images in in_chunks(make, new, "preprocessing", waits=bool(fetch)):
        store.add(dict(zip(keys, images, strict=True)))
    return store, len(new)
