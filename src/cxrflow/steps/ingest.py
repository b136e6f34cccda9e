"""Ingest: from a version of `data/` to a fold."""

from pathlib import Path

from cxrflow.data.manifest import EXTERNAL, SPLITS, Fold
from cxrflow.data.selection import build_manifest, by_source
from cxrflow.data.splitting.folds import make_fold
from cxrflow.data.splitting.record import read_record
from cxrflow.data.storage import history, versions
from cxrflow.home import Home
from cxrflow.recipes.schema import Recipe
from cxrflow.training.networks import check_network


def read_fold(home: Home, recipe: Recipe | None, version: str, keep_copies: bool = False) -> Fold:
    sources = by_source(home.data, versions.listing(home, version))
    manifest = build_manifest(sources, recipe, home.cache, home.hash_key(), version, keep_copies)
    return make_fold(manifest, recipe, read_record(home.splits))


def ingest(home: Home, recipe: Recipe, out: Path, data_version: str = "") -> str:
    check_network(recipe)
    version = history.required(data_version or history.pinned(home))
    versions.ensure(home, version)
    fold = read_fold(home, recipe, version, keep_copies=True)
    fold.write(out)
    counts = fold.rows["split"].value_counts()
    left_out = sum(sum(source["left_out"].values()) for source in fold.summary().values())
    sizes = ", ".join(f"{counts[split]:,} {split}" for split in (*SPLITS, EXTERNAL) if split in counts)
    return f"{counts.sum():,} images ({sizes or 'none'}); {left_out:,} left out"
