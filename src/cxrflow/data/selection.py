"""From sources to a manifest: which images a recipe can use, under which class, and in which group."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from cxrflow import progress
from cxrflow.data import reasons
from cxrflow.data.manifest import SCHEMA, SPLITS, Header, Manifest, SourceFacts, leave_out
from cxrflow.data.sources.files import SourceFiles
from cxrflow.data.sources.inventory import take_inventory
from cxrflow.data.splitting.chosen import choose_test
from cxrflow.data.splitting.duplicates import find_copies, look_altered
from cxrflow.data.splitting.groups import group_names
from cxrflow.errors import CxrflowError, FetchError
from cxrflow.recipes.labels import NORMAL, UNRECORDED
from cxrflow.recipes.schema import Recipe, Source

_SECOND_COPY = "in a folder that repeats the one above it"
# A detail that names another file ends in this and that file, by which `data forget` finds it.
_SAME_PICTURE = "the same picture as "

Claim = tuple[str, tuple[str, ...], tuple[str, ...]]  # What a copy is said to show: a source, its findings, classes.


def present_sources(recipe: Recipe, available: Sequence[str]) -> list[Source]:
    for source in recipe.sources:
        if source.name not in available and not source.optional:
            raise CxrflowError(
                f"recipe {recipe.name} needs the source {source.name} (the workspace has "
                f"{', '.join(available) or 'none'}): `cxrflow data add PATH --name {source.name}` adds it, "
                "and --source NAME trains on another"
            )
    present = [source for source in recipe.sources if source.name in available]
    if all(source.external for source in present) and not all(source.external for source in recipe.sources):
        wanted = ", ".join(source.name for source in recipe.sources if not source.external)
        raise CxrflowError(f"recipe {recipe.name} needs one of the sources {wanted}, or --source NAME")
    return present


def build_manifest(
    held: Mapping[str, SourceFiles],
    recipe: Recipe | None,
    cache: Path,
    key: bytes,
    data_version: str = "",
    keep_copies: bool = False,
) -> Manifest:
    """Without a recipe, every source is read and each finding is a class. `key` is behind the sites' pseudonyms.

    Unless told to `keep_copies`, as a run does, it leaves nothing in the cache that a later result depends on.
    """
    rows, facts = _inventories(held, recipe, cache, key)
    if recipe and recipe.split.chooses_test:
        rows = choose_test(rows, recipe, key)
        undated = rows.groupby("source")["undated"].sum()
        facts = {name: of.model_copy(update={"undated": int(undated.get(name, 0))}) for name, of in facts.items()}
    rows = _count_once(rows, recipe, cache, keep_copies)
    rows["group"] = group_names(rows[rows["exposure"].notna()])
    header = Header(
        data_version=data_version,
        classes=recipe.classes if recipe else sorted({name for source in facts.values() for name in source.records}),
        multi_label=recipe.multi_label if recipe else True,
        sources=facts,
    )
    return Manifest(header, rows.sort_values(["source", "file"], ignore_index=True).reindex(columns=SCHEMA.names))


def lenders(held: Mapping[str, SourceFiles], recipe: Recipe | None) -> list[str]:
    """The sources that a recipe does not name, and that are read for the input guard's negatives."""
    return sorted(held.keys() - {source.name for source in recipe.sources}) if recipe and recipe.guard.steps else []


def compared_rows(held: Mapping[str, SourceFiles], recipe: Recipe, cache: Path, key: bytes) -> pd.DataFrame:
    """Those among which `build_manifest` looks for copies."""
    rows, _ = _inventories(held, recipe, cache, key)
    return rows[_is_compared(rows)]


def _is_compared(rows: pd.DataFrame) -> pd.Series:
    return rows["hash"].notna() & rows["left_out"].ne(reasons.BLANK)


def _inventories(
    held: Mapping[str, SourceFiles], recipe: Recipe | None, cache: Path, key: bytes
) -> tuple[pd.DataFrame, dict[str, SourceFacts]]:
    if recipe:
        sources = present_sources(recipe, list(held))
    elif not (sources := [Source.model_construct(name=name) for name in held]):
        raise CxrflowError("data/ holds no source: `cxrflow data add PATH` adds one")

    tables, facts = [], {}
    for source in sources:
        inventory = take_inventory(held[source.name], cache, key)
        if inventory.unread:
            progress.note(f"source {source.name}: {inventory.unread}, when you `cxrflow data add` it again")
        rows = _label(inventory.rows, source, recipe)
        facts[source.name] = SourceFacts.of(inventory.layout, rows, source.external)
        tables.append(rows)
    for name in lenders(held, recipe):
        try:
            rows = take_inventory(held[name], cache, key).rows
        except FetchError:
            raise
        except CxrflowError:  # A fault in a source that the recipe does not use must not stop it.
            continue
        wrong = rows[rows["left_out"].isin(reasons.WRONG_KIND)]
        tables.append(wrong.assign(source=name, external=False, given=None, stand_in=False, labels=[()] * len(wrong)))
    return pd.concat(tables, ignore_index=True), facts


def _label(rows: pd.DataFrame, source: Source, recipe: Recipe | None) -> pd.DataFrame:
    """Give a source's rows their classes, and leave out those that the recipe has no use for."""
    rows = rows.assign(source=source.name, external=source.external, labels=rows["findings"], stand_in=False)
    rows["detail"] = rows["detail"].astype("str").mask(rows["left_out"].eq(reasons.DUPLICATE), _SECOND_COPY)
    if source.patient_ids:
        rows["patient"] = rows["patient"].str.replace(r"^[^/]*", source.patient_ids, regex=True)
    if recipe is None:
        return rows
    name_classes(rows, source, recipe)
    if source.views:
        views = rows["view"].astype("str").fillna("not known")
        leave_out(rows, ~rows["view"].isin(source.views), reasons.OTHER_VIEW, "its view is " + views)
    if not recipe.multi_label:
        labelled = rows["findings"].map(lambda findings: f"labelled {_spelled(findings)}")
        leave_out(rows, rows["labels"].map(len) == 0, reasons.OTHER_LABEL, labelled)
        leave_out(rows, rows["labels"].map(len) > 1, reasons.SEVERAL_CLASSES, labelled)
    return rows


def name_classes(rows: pd.DataFrame, source: Source, recipe: Recipe) -> None:
    """Set `labels` and `stand_in` from `findings`, and put `absent` and `unknown` in the recipe's words."""
    wanted = set(source.classes or recipe.classes)
    kinds = set(rows["findings"])
    lent = {findings: {to for name, to in source.stand_ins.items() if name in findings} & wanted for findings in kinds}
    real = {
        findings: {recipe.labels.get(name, name) for name in findings if name not in source.stand_ins} & wanted
        for findings in kinds
    }
    rows["labels"] = [tuple(sorted(real[findings] | lent[findings])) for findings in rows["findings"]]
    rows["stand_in"] = [not lent[findings] <= real[findings] for findings in rows["findings"]]
    for column in "absent", "unknown":
        said = {names: _classes(names, source, recipe) & {*wanted, UNRECORDED} for names in set(rows[column])}
        rows[column] = [
            tuple(sorted(said[names] - set(labels))) for names, labels in zip(rows[column], rows["labels"], strict=True)
        ]


def _spelled(findings: tuple[str, ...]) -> str:
    return " and ".join(findings) or "with no finding"


def _classes(findings: tuple[str, ...], source: Source, recipe: Recipe) -> set[str]:
    return {source.stand_ins.get(name) or recipe.labels.get(name, name) for name in findings}


def _count_once(rows: pd.DataFrame, recipe: Recipe | None, cache: Path, keep_copies: bool) -> pd.DataFrame:
    """Number the exposures, keep one copy of each, and leave out those whose copies disagree."""
    readable = _is_compared(rows)
    hashes, republished = rows.loc[readable, "hash"], rows.loc[readable & rows["republished"], "hash"]
    exposures = find_copies(hashes, cache, republished, keep_copies) if readable.any() else {}
    rows = rows.assign(exposure=rows["hash"].map(exposures).where(readable))

    labelled = rows["left_out"].isna() | rows["left_out"].isin([reasons.OTHER_LABEL, reasons.OTHER_VIEW])
    copies = rows[labelled & rows["exposure"].where(labelled).duplicated(keep=False)]
    disputes = _disputes(copies, recipe)
    leave_out(rows, rows.index.isin(disputes.index), reasons.CONFLICT, disputes)

    # Keep the copy that is trained on, that is real evidence, that is as it was taken, that names its patient, and
    # that is largest.
    honoured = rows["source"].isin(recipe.split_givers) if recipe else rows["given"].notna()
    side = rows["given"].map({split: at for at, split in enumerate(SPLITS)}).where(honoured)
    order = rows.assign(side=side, anonymous=rows["patient"].isna() | rows["by_study"], smallness=-rows["width"])
    order = order[rows["left_out"].isna()]
    several = order[order["exposure"].duplicated(keep=False)]
    order = several.assign(altered=look_altered(several, order["hash"], cache) if len(several) else False)
    order = order.sort_values(["external", "side", "stand_in", "altered", "anonymous", "smallness", "hash", "file"])
    kept = order.groupby("exposure")["file"].transform("first")[order["exposure"].duplicated()]
    leave_out(rows, rows.index.isin(kept.index), reasons.DUPLICATE, _SAME_PICTURE + kept.astype("str"))
    return rows


def _disputes(copies: pd.DataFrame, recipe: Recipe | None) -> pd.Series:
    """For each copy of an exposure whose labels conflict: what it says, and a file that says otherwise."""
    single, renamed = bool(recipe and not recipe.multi_label), recipe.labels if recipe else {}
    said = list(zip(copies["source"], copies["findings"], copies["labels"], strict=True))
    claims: dict[str, dict[Claim, str]] = defaultdict(dict)
    for exposure, claim, file in zip(copies["exposure"], said, copies["file"], strict=True):
        claims[exposure].setdefault(claim, file)
    disputed = {exposure for exposure, files in claims.items() if _conflict(set(files), single, renamed)}
    details = {}
    for at, exposure, ours in zip(copies.index, copies["exposure"], said, strict=True):
        if exposure in disputed:
            files = claims[exposure]
            _, _, theirs = max(
                (_conflict({ours, other}, single, renamed), other[1] != ours[1], other) for other in files
            )
            details[at] = f"labelled {_spelled(ours[1])}, but {_spelled(theirs[1])} on {_SAME_PICTURE}{files[theirs]}"
    return pd.Series(details, dtype="str")


def _conflict(claims: set[Claim], single: bool, renamed: Mapping[str, str]) -> bool:
    """Sources have vocabularies of their own, so between two of them only a plain contradiction counts."""
    if len({findings == (NORMAL,) for _, findings, _ in claims}) > 1:
        return True
    if single and len({labels for _, _, labels in claims if labels}) > 1:
        return True
    said = {(source, frozenset(renamed.get(name, name) for name in findings)) for source, findings, _ in claims}
    return len(said) > len({source for source, _ in said})
