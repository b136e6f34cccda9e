"""Whose an id is, and which images are theirs, in every version."""

from collections.abc import Iterable, Set
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from cxrflow.data import reasons
from cxrflow.data.sources.files import SourceFiles
from cxrflow.data.sources.inventory import scanned, take_inventory
from cxrflow.data.splitting.duplicates import find_copies
from cxrflow.errors import CxrflowError
from cxrflow.imaging.details import identifier

_COLUMNS = ["source", "file", "hash", "patient", "readable", "republished", "tagged"]


@dataclass(frozen=True)
class Patient:
    names: set[str]  # As in a manifest: whose ids these are, a slash, and the id.
    ids: set[str]  # In tables and tags.
    sources: set[str]  # In which those ids mean this patient.
    files: set[tuple[str, str | None]]  # Under `data/`, each with its hash, or None if only a table has it.
    images: set[str]  # The hashes of their images and of every copy.
    others: set[str]  # Patients under whom some of those are filed too.


def search(
    sources: Iterable[SourceFiles], typed: str, only: str | None, known: Set[str], cache: Path, key: bytes
) -> Patient:
    """`typed` is an id, or a name as in a manifest. `known` are images that an earlier search has found."""
    rows = pd.DataFrame(columns=_COLUMNS)
    for source in sources:
        rows = pd.concat([rows, _rows(source, identifier(typed), cache, key)]).drop_duplicates(ignore_index=True)
    rows = rows.astype({"patient": "str", **dict.fromkeys(_COLUMNS[-3:], bool)})
    if only and not known and only not in set(rows["source"]):
        raise CxrflowError(f"no version has a source {only}")
    ours = rows[rows["source"].eq(only)] if only else rows
    names = _names(ours, typed)
    theirs = rows.index.isin(ours.index[ours["patient"].isin(names)])

    readable = rows[rows["readable"]]
    exposures = (
        find_copies(readable["hash"], cache, readable.loc[readable["republished"], "hash"]) if len(readable) else {}
    )
    exposure = rows["hash"].map(exposures).where(rows["readable"])
    copies = exposure.isin(exposure[theirs | rows["hash"].isin(known)].dropna())
    whose = next(iter(names)).partition("/")[0] + "/"
    elsewhere = ours.loc[~ours["patient"].fillna(whose).str.startswith(whose), "source"]
    found = rows[theirs | copies]
    return Patient(
        names=names,
        ids={name.partition("/")[2] for name in names} | {identifier(typed) or typed},
        sources=set(ours["source"]) - set(elsewhere),
        files=set(zip(found["file"], found["hash"].to_numpy(object, na_value=None), strict=True)),
        images={*rows.loc[copies, "hash"], *known},
        others=set(found["patient"].dropna()) - names,
    )


def _names(rows: pd.DataFrame, typed: str) -> set[str]:
    """A table's ids come first. A tag that several patients share is a placeholder."""
    named, wanted = set(rows["patient"].dropna()), identifier(typed)
    names = {name for name in named if name.partition("/")[2] == wanted} or named & {typed.strip().casefold()}
    listing = set(rows.loc[rows["patient"].isin(names), "source"])
    for _, tagged in rows[rows["tagged"] & ~rows["source"].isin(listing)].groupby("source"):
        if tagged["patient"].nunique() == 1:
            names |= set(tagged["patient"].dropna())
    if len({name.partition("/")[0] for name in names}) > 1:
        sources = ", ".join(sorted(set(rows.loc[rows["patient"].isin(names), "source"])))
        raise CxrflowError(f"{sources} have different patients with the id {typed}: say whose with --source NAME")
    if not names and rows["tagged"].any():
        raise CxrflowError(
            f"{typed} is in the tags of several patients, or of so many studies that it is taken for a placeholder: "
            "give the id that a table has for the patient"
        )
    return names or {f"/{wanted}"}


def _rows(source: SourceFiles, wanted: str | None, cache: Path, key: bytes) -> pd.DataFrame:
    """Of a source whose tables cannot be read, the tags still tell."""
    tags, readable = dict[str, str](), set[str]()
    for prefix in source.parts:
        folder, facts = scanned(source, prefix, cache)
        tags |= {prefix + file: f"/{wanted}" for file in (folder.tagged or {}).get(("patient", wanted or ""), ())}
        readable |= set(facts.index[facts["error"].isna()])
    files = pd.Series(list(source.files), dtype="str")
    rows = pd.DataFrame({"file": f"{source.name}/" + files, "patient": files.map(tags), "republished": False})
    with suppress(CxrflowError):
        rows = take_inventory(source, cache, key).rows
        named = rows["patient"].mask(rows["by_study"])
        # A set whose tags do not count for splitting, as RSNA's, can still be asked for by them.
        tagged = rows["file"].str.removeprefix(f"{source.name}/").isin(tags) & ~rows["placeholder"]
        rows["patient"] = named.mask(named.isna() & tagged, f"/{wanted}")
        readable -= set(rows.loc[rows["left_out"].eq(reasons.BLANK), "hash"])  # Blank images are all alike.
    inside = rows["file"].str.removeprefix(f"{source.name}/")
    hashes = inside.map(source.files)
    return rows.assign(source=source.name, hash=hashes, readable=hashes.isin(readable), tagged=inside.isin(tags))[
        _COLUMNS
    ]
