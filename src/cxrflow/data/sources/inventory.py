"""A row for every file of a source and every row of its tables, whatever recipe will use them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from itertools import repeat
from pathlib import Path

import pandas as pd

from cxrflow.data import reasons
from cxrflow.data.cache.scan import scan
from cxrflow.data.sources import read_folder
from cxrflow.data.sources.corrections import corrected
from cxrflow.data.sources.entry import Entry, Folder
from cxrflow.data.sources.files import SourceFiles
from cxrflow.data.sources.given_splits import splits_by_folder
from cxrflow.data.sources.names import original_of
from cxrflow.data.sources.patients import identify_patients
from cxrflow.errors import CxrflowError, FetchError
from cxrflow.imaging.decode import SUFFIXES
from cxrflow.imaging.details import identifier, pseudonym, sex, years
from cxrflow.imaging.dicom import NO_IMAGE
from cxrflow.imaging.statistics import BLANK_BELOW, STATISTICS
from cxrflow.imaging.views import objection, view_name


@dataclass(frozen=True)
class Inventory:
    layout: str
    rows: pd.DataFrame
    unread: str | None = None  # Of a table that may hold labels.


def take_inventory(source: SourceFiles, cache: Path, key: bytes) -> Inventory:
    """`key` is the secret behind the pseudonyms of sites."""
    try:
        parts = [_part(source, prefix, cache, key) for prefix in source.parts]
    except CxrflowError as error:
        kind = FetchError if isinstance(error, FetchError) else CxrflowError
        raise kind(f"source {source.name}: {error}") from error
    layouts = dict.fromkeys(part.layout for part in parts)
    rows = pd.concat([part.rows for part in parts], ignore_index=True)
    unread = next((part.unread for part in parts if part.unread), None)
    return Inventory(" and ".join(layouts), identify_patients(rows), unread)


def scanned(source: SourceFiles, prefix: str, cache: Path) -> tuple[Folder, pd.DataFrame]:
    """One part, with its files' tags, and what is known of each of their hashes."""
    folder, files = source.folder(prefix), source.parts[prefix]
    shown = {file: files[file] for file in folder.files}
    facts = scan({key: folder.place(file) for file, key in shown.items()}, cache, source.fetch)
    return replace(folder, tagged=_tagged(shown, facts)), facts


def _part(source: SourceFiles, prefix: str, cache: Path, secret: bytes) -> Inventory:
    (folder, facts), files, aside = scanned(source, prefix, cache), source.parts[prefix], source.set_aside(prefix)
    reading, shown = read_folder(folder, strict=False), {file: files[file] for file in folder.files}
    reading = replace(reading, entries=corrected(reading.entries, shown, source.amendments.corrections))

    listed = {entry.file for entry in reading.entries if entry.found}
    unlisted = [Entry(file, ()) for file in sorted(files.keys() - listed - reading.tables)]
    columns = {
        field.name: [getattr(entry, field.name) for entry in (*reading.entries, *unlisted)] for field in fields(Entry)
    }
    said = pd.DataFrame(columns, dtype=object)
    found = said["found"].astype(bool)
    hashes = said["file"].map(shown).where(found)
    seen = facts.reindex(hashes).reset_index(drop=True)

    def either(name: str) -> list[str | None]:
        return [ours or theirs for ours, theirs in zip(said[name], _texts(seen[name]), strict=True)]

    def ids(texts: Iterable[str | None]) -> pd.Series:
        return pd.Series(map(identifier, texts), dtype="str")

    institutions = [name and pseudonym(name, secret) for name in _texts(seen["institution"])]
    rows = pd.DataFrame(
        {
            "file": f"{source.name}/{prefix}" + said["file"].astype("str"),
            "hash": hashes.where(seen["error"].isna()).astype("str"),
            "export": prefix,
            "namespace": reading.layout if reading.public else "",
            "listed_id": ids(said["patient"]),
            "tagged_id": ids(_texts(seen["patient"])) if reading.has_patient_tags else None,
            "folder": ids(said["folder"]),
            "study": ids(_texts(seen["study"])).fillna(ids(said["study"])).fillna(ids(map(original_of, said["file"]))),
            "given": said["split"].fillna(said["file"].map(splits_by_folder(list(shown)))).astype("str"),
            "date": pd.Series(either("date"), dtype="str"),
            **said[["findings", "absent", "unknown"]],
            "republished": said["republished"].astype(bool),
            "view": pd.Series(map(view_name, either("view")), dtype="str"),
            "age": pd.Series(map(years, either("age")), dtype=float),
            "sex": pd.Series(map(sex, either("sex")), dtype="str"),
            "site": pd.Series([a or b for a, b in zip(said["site"], institutions, strict=True)], dtype="str"),
            **seen[["width", "height", *STATISTICS, "detail"]],
        }
    )
    is_listed = said["file"].isin(listed)
    named_as_image = said["file"].map(lambda file: f".{file.rpartition('.')[2].lower()}" in SUFFIXES).astype(bool)
    # A row may describe a whole study, whose lateral only the tags tell apart.
    by_tags = map(objection, *(_texts(seen[name]) for name in ("modality", "body_part", "view", "intent")))
    by_source = map(objection, said["modality"], repeat(None), said["view"])
    objections = [ours or theirs for ours, theirs in zip(by_source, by_tags, strict=True)]
    wrong_kind = pd.Series(objections, dtype="str")
    rows["left_out"] = pd.Series(None, rows.index, dtype="str").case_when(
        [
            (~found, reasons.MISSING),
            (said["file"].isin(aside), said["file"].map(aside).astype("str")),
            (
                seen["error"].eq("not_an_image") & ~named_as_image & ~(is_listed & bool(reading.tables)),
                reasons.NOT_IMAGE,
            ),
            (seen["detail"].eq(NO_IMAGE), reasons.NOT_IMAGE),
            (seen["error"].eq("not_a_chest_xray"), reasons.NOT_XRAY),
            (seen["error"].notna(), reasons.UNREADABLE),
            (seen["contrast"] < BLANK_BELOW, reasons.BLANK),
            (wrong_kind.notna(), wrong_kind),
            (~is_listed & bool(reading.tables), reasons.NO_ROW),
            (said["findings"].map(len) + said["absent"].map(len) == 0, reasons.NO_LABEL),
        ]
    )
    return Inventory(reading.layout, rows, reading.unread)


def _tagged(files: Mapping[str, str], facts: pd.DataFrame) -> dict[tuple[str, str], list[str]]:
    tagged = defaultdict(list)
    for tag in "accession", "study", "patient":
        values = facts[tag].dropna().to_dict()
        for file, key in files.items():
            if key in values and (value := identifier(values[key])):
                tagged[tag, value].append(file)
    return tagged


def _texts(column: pd.Series) -> list[str | None]:
    return list(column.to_numpy(object, na_value=None))
