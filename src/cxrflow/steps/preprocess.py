"""Preprocess: decode each image once, into the pixels that the network will see."""

from functools import partial
from pathlib import Path

from cxrflow.data.cache.images import Loader
from cxrflow.data.manifest import Fold
from cxrflow.data.storage import versions
from cxrflow.home import Home
from cxrflow.recipes.schema import Recipe


def loader_for(home: Home, fold: Fold) -> Loader:
    """In a pod, fetching downloads the data."""
    return Loader(home.data, home.cache, partial(versions.ensure, home, fold.header.data_version))


def preprocess(home: Home, recipe: Recipe, out: Path, checked: Path) -> str:
    fold = Fold.read(checked)
    images = loader_for(home, fold).of_fold(fold, recipe.preprocess)
    images.write(out, fold)
    count, size = len(fold.used()), recipe.preprocess.size
    return f"{count:,} images at {size} x {size} ({images.decoded:,} decoded, {count - images.decoded:,} cached)"
