"""Preprocess: decode each image once, into the pixels that the network will see."""

from functools import partial
from pathlib import Path

from cxrflow.data.cache.images import IN_CACHE, Loader
from cxrflow.data.cache.pixels import prepared_store
from cxrflow.data.cache.store import Store
from cxrflow.data.manifest import Fold
from cxrflow.data.storage import reading
from cxrflow.home import Home
from cxrflow.recipes.schema import Recipe


def loader_for(home: Home, fold: Fold) -> Loader:
    return Loader(home.data, home.cache, partial(reading.make_readable, home, fold.header.data_version))


def refill(home: Home, recipe: Recipe, checked: Path, pixels: Path) -> None:
    """Where `pixels` only points to the cache, make again whatever that has lost since."""
    if (pixels / IN_CACHE).exists():
        fold = Fold.read(checked)
        loader_for(home, fold).of_fold(fold, recipe.preprocess)


def pixels_of(home: Home, recipe: Recipe, hashes: list[str]) -> Store:
    """For a pod that knows its images by their hashes alone."""
    paths = dict.fromkeys(hashes, home.data)
    return prepared_store(home.cache, recipe.preprocess, paths, partial(reading.remote_images, home))[0]


def preprocess(home: Home, recipe: Recipe, out: Path, checked: Path) -> str:
    fold = Fold.read(checked)
    images = loader_for(home, fold).of_fold(fold, recipe.preprocess)
    images.write(out, fold)
    count, size = len(fold.used()), recipe.preprocess.size
    return f"{count:,} images at {size} x {size} ({images.decoded:,} decoded, {count - images.decoded:,} cached)"
