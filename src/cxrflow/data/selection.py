"""From inventories to a manifest: which images a recipe uses, under which class, and in which split."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import pandas as pd

from cxrflow.data import reasons
from cxrflow.data.duplicates import find_copies
from cxrflow.data.inventory import Hashes, take_inventory
from cxrflow.data.manifest import EXTERNAL, SCHEMA, Header, Manifest, SourceFacts
from cxrflow.data.protocol import split_by_image
from cxrflow.data.split import assign
from cxrflow.errors import CxrflowError
from cxrflow.recipes.labels import NORMAL
from cxrflow.recipes.schema import Recipe, Source, Split
from cxrflow.workspace import Workspace


def by_source(files: Hashes) -> dict[str, dict[str, str]]:
    sources: dict[str, dict[str, str]] = defaultdict(dict)
    for file, key in sorted(files.items()):
        name, slash, inside = file.partition("/")
        if slash:
            sources[name][inside] = key
    return dict(sources)


def present_sources(recipe: Recipe, available: Sequence[str]) -> list[Source]:
    for source in recipe.sources:
        if source.name not in available and not source.optional:
            raise CxrflowError(
                f"recipe {recipe.name} needs the source {source.name} (the workspace has "
                f"{', '.join(available) or 'none'}): `cxrflow data add PATH --name {source.name}` adds it, "
                "and --source NAME trains on another"
            )
    present = [source for source in recipe.sources if source.name in available]
    if all(source.external for source in present):
        wanted = ", ".join(source.name for source in recipe.sources if not source.external)
        raise CxrflowError(f"recipe {recipe.name} needs one of the sources {wanted}, or --source NAME")
    return present


def build_manifest(workspace: Workspace, version: str, files: Hashes, recipe: Recipe | None) -> Manifest:
    """Without a recipe, every source is read and each finding is a class."""
    held = by_source(files)
    if recipe:
        sources = present_sources(recipe, list(held))
    elif not (sources := [Source.model_construct(name=name) for name in held]):
        raise CxrflowError("data/ holds no source: `cxrflow data add PATH` adds one")

    tables, facts = [], {}
    for source in sources:
        inventory = take_inventory(workspace.data / source.name, held[source.name], workspace.cache)
        rows = label(inventory.rows, source, recipe)
        facts[source.name] = SourceFacts.of(inventory.layout, rows, source.external)
        tables.append(rows)
    for name in held.keys() - facts.keys() if recipe and recipe.guard.steps else ():
        with suppress(CxrflowError):  # A fault in a source that the recipe does not use must not stop it.
            rows = take_inventory(workspace.data / name, held[name], workspace.cache).rows
            wrong = rows[rows["left_out"].isin(reasons.WRONG_KIND)]
            tables.append(wrong.assign(source=name, external=False, labels=[()] * len(wrong)))

    rows = pd.concat(tables, ignore_index=True)
    rows = _place(rows, recipe, workspace.cache, workspace.splits)
    header = Header(
        data_version=version,
        classes=recipe.classes if recipe else sorted({name for source in facts.values() for name in source.records}),
        multi_label=recipe.multi_label if recipe else True,
        sources=facts,
    )
    return Manifest(header, rows.sort_values(["source", "file"], ignore_index=True)[SCHEMA.names])


def label(rows: pd.DataFrame, source: Source, recipe: Recipe | None) -> pd.DataFrame:
    """Give a source's rows their classes, and leave out those that the recipe has no use for."""
    rows = rows.assign(source=source.name, external=source.external, labels=rows["findings"])
    if source.patient_ids:
        rows["patient"] = rows["patient"].str.replace(r"^[^/]*", source.patient_ids, regex=True)
    if recipe is None:
        return rows
    wanted = set(source.classes or recipe.classes)
    classes = {
        findings: tuple(sorted({recipe.labels.get(name, name) for name in findings} & wanted))
        for findings in set(rows["findings"])
    }
    rows["labels"] = [classes[findings] for findings in rows["findings"]]
    if source.views:
        _leave_out(rows, ~rows["view"].isin(source.views), reasons.OTHER_VIEW)
    if not recipe.multi_label:
        _leave_out(rows, rows["labels"].map(len) == 0, reasons.OTHER_LABEL)
        _leave_out(rows, rows["labels"].map(len) > 1, reasons.SEVERAL_CLASSES)
    return rows


def count_once(rows: pd.DataFrame, recipe: Recipe | None, cache: Path) -> pd.DataFrame:
    """Number the exposures, keep one copy of each, and leave out those whose copies disagree."""
    readable = rows["hash"].notna() & rows["left_out"].ne(reasons.BLANK)
    hashes, republished = rows.loc[readable, "hash"], rows.loc[readable & rows["republished"], "hash"]
    exposures = find_copies(hashes, cache, republished) if readable.any() else {}
    rows = rows.assign(exposure=rows["hash"].map(exposures).where(readable))

    labelled = rows["left_out"].isna() | rows["left_out"].isin([reasons.OTHER_LABEL, reasons.OTHER_VIEW])
    copies = rows[labelled & rows["exposure"].where(labelled).duplicated(keep=False)]
    claims = defaultdict(set)
    for exposure, *claim in copies[["exposure", "source", "findings", "labels"]].itertuples(index=False):
        claims[exposure].add(tuple(claim))
    single = bool(recipe and not recipe.multi_label)
    renamed = recipe.labels if recipe else {}
    disputed = [exposure for exposure, said in claims.items() if _conflict(said, single, renamed)]
    _leave_out(rows, rows["exposure"].isin(disputed), reasons.CONFLICT)

    # Keep the copy that is trained on, that names its patient, and that is largest.
    order = rows[rows["left_out"].isna()].assign(anonymous=rows["patient"].isna(), smallness=-rows["width"])
    order = order.sort_values(["external", "anonymous", "smallness", "hash", "file"])
    _leave_out(rows, rows.index.isin(order.index[order["exposure"].duplicated()]), reasons.DUPLICATE)
    return rows


def _conflict(
    claims: set[tuple[str, tuple[str, ...], tuple[str, ...]]], single: bool, renamed: Mapping[str, str]
) -> bool:
    """Sources have vocabularies of their own, so between two of them only a plain contradiction counts."""
    if len({findings == (NORMAL,) for _, findings, _ in claims}) > 1:
        return True
    if single and len({labels for _, _, labels in claims if labels}) > 1:
        return True
    said = {(source, frozenset(renamed.get(name, name) for name in findings)) for source, findings, _ in claims}
    return len(said) > len({source for source, _ in said})


def _place(rows: pd.DataFrame, recipe: Recipe | None, cache: Path, ledger: Path) -> pd.DataFrame:
    rows = count_once(rows, recipe, cache)
    rows = rows.join(assign(rows[rows["exposure"].notna()], recipe.split if recipe else Split(), ledger))
    trained_on = rows.loc[rows["left_out"].isna() & ~rows["external"], "group"]
    _leave_out(rows, rows["external"] & rows["group"].isin(trained_on), reasons.OVERLAP)
    used = rows["left_out"].isna()
    rows["split"] = rows["split"].mask(rows["external"], EXTERNAL).where(used)
    rows["moved_from"] = rows["moved_from"].where(used & ~rows["external"])
    return split_by_image(rows, recipe.split) if recipe and recipe.split.by == "image" else rows


def _leave_out(rows: pd.DataFrame, which: pd.Series, reason: str) -> None:
    """The first reason stands."""
    rows.loc[rows["left_out"].isna() & which, "left_out"] = reason
