"""Ingest: from a version of `data/` to a fold."""

from collections.abc import Sequence
from pathlib import Path

from cxrflow.data.manifest import EXTERNAL, SPLITS, Fold, Manifest
from cxrflow.data.selection import build_manifest
from cxrflow.data.sources.files import source_named
from cxrflow.data.splitting.folds import make_fold
from cxrflow.data.splitting.record import read_record
from cxrflow.data.storage import history, reading
from cxrflow.home import Home
from cxrflow.recipes.schema import Recipe
from cxrflow.training.network import untrained_export
from cxrflow.training.networks import CODE, check_network, design_of, is_own
from cxrflow.training.networks.weights import pinned


def read_manifest(
    home: Home, recipe: Recipe | None, version: str, keep_copies: bool = False, only: Sequence[str] = ()
) -> Manifest:
    """Without a recipe, of every source, or of `only` those."""
    sources = reading.sources_of(home, version)
    sources = {name: source_named(sources, name) for name in only} or sources
    return build_manifest(sources, recipe, home.cache, home.hash_key(), version, keep_copies)


def read_fold(home: Home, recipe: Recipe | None, version: str, keep_copies: bool = False) -> Fold:
    return make_fold(read_manifest(home, recipe, version, keep_copies), recipe, read_record(home.splits))


def try_network(home: Home, recipe: Recipe) -> None:
    """One that cannot work is refused before any image is read."""
    check_network(recipe)
    if is_own(recipe) and design_of(recipe).module != CODE:  # A recipe's code runs only in training.
        untrained_export(pinned(recipe), home.cache)


def ingest(home: Home, recipe: Recipe, out: Path, data_version: str = "") -> str:
    try_network(home, recipe)
    version = history.required(data_version or history.pinned(home))
    reading.make_readable(home, version)
    fold = read_fold(home, recipe, version, keep_copies=True)
    fold.write(out)
    counts = fold.rows["split"].value_counts()
    left_out = sum(sum(source["left_out"].values()) for source in fold.summary().values())
    sizes = ", ".join(f"{counts[split]:,} {split}" for split in (*SPLITS, EXTERNAL) if split in counts)
    return f"{counts.sum():,} images ({sizes or 'none'}); {left_out:,} left out"
