"""Ingest: from a version of `data/` to a manifest."""

from pathlib import Path

from cxrflow.data import versions
from cxrflow.data.manifest import EXTERNAL, SPLITS
from cxrflow.data.selection import build_manifest
from cxrflow.recipes.schema import Recipe
from cxrflow.training.networks import check_network
from cxrflow.workspace import Workspace


def ingest(workspace: Workspace, recipe: Recipe, out: Path, data_version: str = "") -> str:
    check_network(recipe)
    version = versions.required(data_version or versions.current(workspace))
    versions.ensure(workspace, version)
    manifest = build_manifest(workspace, version, versions.listing(workspace, version), recipe)
    manifest.write(out)
    counts = manifest.rows["split"].value_counts()
    left_out = sum(sum(source["left_out"].values()) for source in manifest.summary().values())
    sizes = ", ".join(f"{counts[split]:,} {split}" for split in (*SPLITS, EXTERNAL) if split in counts)
    return f"{counts.sum():,} images ({sizes or 'none'}); {left_out:,} left out"
