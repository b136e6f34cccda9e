"""The pixel stores of a workspace. They are shared between recipes, so an image is decoded only when new."""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from cxrflow.data.cache.store import Store
from cxrflow.errors import CxrflowError
from cxrflow.imaging.decode import DECODER, decode, read_image
from cxrflow.imaging.parallel import in_chunks
from cxrflow.imaging.radiograph import Grey
from cxrflow.imaging.transforms import THUMBNAIL, prepare
from cxrflow.recipes.schema import Preprocess


def content_hash(data: bytes) -> str:
    """The hash that DVC gives the same file."""
    return hashlib.md5(data, usedforsecurity=False).hexdigest()


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def file_hashes(root: Path, files: Iterable[str]) -> dict[str, str]:
    chunks = in_chunks(lambda file: file_hash(root / file), list(files), "reading files")
    return {file: key for chunk, keys in chunks for file, key in zip(chunk, keys, strict=True)}


def read_unchanged(path: Path, expected: str) -> bytes:
    data = read_image(path)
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


def prepared_store(
    cache: Path, steps: Preprocess, paths: Mapping[str, Path], fetch: Callable[[], None] = lambda: None
) -> tuple[Store, int]:
    """A store that holds the image of each hash in `paths`, and how many had to be decoded.

    `fetch` brings the files, and is called only if any is needed.
    """
    store = Store(decoded_folder(cache) / f"pixels-{steps_key(steps)}", (steps.size, steps.size))

    def make(key: str) -> Grey:
        return prepare(decode(read_unchanged(paths[key], key)).pixels, steps)

    if new := store.missing(paths):
        fetch()
    for keys, images in in_chunks(make, new, "preprocessing"):
        store.add(dict(zip(keys, images, strict=True)))
    return store, len(new)
