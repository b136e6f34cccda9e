"""Folders in the cache that are slow to make: checkpoints, networks, their int8 forms and input guards."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from cxrflow.data.cache.pixels import content_hash, file_hash
from cxrflow.data.cache.sharing import bring
from cxrflow.files import read_json, whole_folder, write_json
from cxrflow.imaging.decode import DECODER
from cxrflow.inference.bundle import INDEX, checksums

STILL_ALIKE = 0.8  # The least share of today's images that something reused was made from.
_IMAGES = "images.json"


def key_of(*parts: object, code: Iterable[str] = ()) -> str:
    """`code` is patterns for the files of this package that the result depends on."""
    files = sorted(file for pattern in code for file in Path(__file__).parent.glob(pattern))
    return content_hash(repr([DECODER, *parts, *map(file_hash, files)]).encode())[:20]


def kept(folder: Path, make: Callable[[Path], None]) -> Path:
    """`folder`, made anew unless it is there and whole."""
    bring(folder.parent, folder.name)
    if not is_whole(folder):
        with checksummed(folder) as scratch:
            make(scratch)
    return folder


@contextmanager
def checksummed(folder: Path) -> Iterator[Path]:
    with whole_folder(folder) as scratch:
        yield scratch
        write_json(scratch / INDEX, checksums(scratch))


def kept_while_alike(
    stem: Path,
    images: Collection[str],
    make: Callable[[Path], None],
    suits: Callable[[Path, set[str]], bool] = lambda *_: True,
) -> Path:
    """What was made from nearly all of `images`, and from no others, is reused if it `suits` the new ones."""
    today = set(images)
    bring(stem.parent, f"{stem.name}-")
    for folder in filter(is_whole, sorted(stem.parent.glob(f"{stem.name}-*"))):
        then = set(read_json(folder / _IMAGES))
        if then == today or (then < today and len(then) >= STILL_ALIKE * len(today) and suits(folder, today - then)):
            return folder

    def make_and_record(scratch: Path) -> None:
        make(scratch)
        write_json(scratch / _IMAGES, sorted(today))

    return kept(stem.with_name(f"{stem.name}-{key_of(sorted(today))}"), make_and_record)


def is_whole(folder: Path) -> bool:
    try:
        return bool(read_json(folder / INDEX) == checksums(folder))
    except (OSError, ValueError):
        return False
