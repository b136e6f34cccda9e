"""A row for every file of a source and every row of its tables, whatever recipe will use them."""

import hmac
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from itertools import repeat
from pathlib import Path

import pandas as pd

from cxrflow.data import reasons
from cxrflow.data.cache.scan import scan
from cxrflow.data.sources import read_folder
from cxrflow.data.sources.entry import Entry, Folder, identifier
from cxrflow.data.sources.given_splits import splits_by_folder
from cxrflow.data.sources.patients import identify_patients
from cxrflow.errors import CxrflowError
from cxrflow.imaging.decode import SUFFIXES
from cxrflow.imaging.dicom import NO_IMAGE
from cxrflow.imaging.folders import wanted
from cxrflow.imaging.statistics import BLANK_BELOW, STATISTICS
from cxrflow.imaging.views import objection, view_name

# A later addition that could not be merged with the first lies in `+2/`, `+3/` and so on.
_PART = re.compile(r"\+\d+/")
_MASKS = re.compile(r"(^|/)(lung[ _-]?)?(masks?|segmentations?)/", re.IGNORECASE)
_AGE = re.compile(r"(\d{1,3}(?:[.,]\d+)?)\s*([ymwd]?)[a-z. ]*")
_YEARS = {"": 1, "y": 1, "m": 1 / 12, "w": 1 / 52, "d": 1 / 365}
_SEXES = {"m": "M", "male": "M", "man": "M", "f": "F", "female": "F", "w": "F", "woman": "F"}

Hashes = Mapping[str, str]  # A file's path, and the hash of its content.


@dataclass(frozen=True)
class Inventory:
    layout: str
    rows: pd.DataFrame


def parts_of(files: Hashes) -> dict[str, dict[str, str]]:
    parts: dict[str, dict[str, str]] = defaultdict(dict)
    for file, key in files.items():
        prefix = part[0] if (part := _PART.match(file)) else ""
        parts[prefix][file.removeprefix(prefix)] = key
    return parts


def set_aside(files: Hashes) -> dict[str, str]:
    """The files that no reader should see: masks, and an archive's second copy of itself."""
    aside = {}
    for file, key in files.items():
        path = file.split("/")
        if _MASKS.search(file):
            aside[file] = reasons.MASK
        elif not wanted(file):
            aside[file] = reasons.NOT_IMAGE
        elif any(files.get("/".join(path[:at] + path[at + 1 :])) == key for at in range(len(path) - 2)):
            aside[file] = reasons.DUPLICATE
    return aside


def take_inventory(root: Path, files: Hashes, cache: Path, key: bytes) -> Inventory:
    """`key` is the secret behind the pseudonyms of sites."""
    try:
        parts = [_part(root, prefix, part, cache, key) for prefix, part in sorted(parts_of(files).items())]
    except CxrflowError as error:
        raise CxrflowError(f"source {root.name}: {error}") from error
    layouts = dict.fromkeys(part.layout for part in parts)
    rows = pd.concat([part.rows for part in parts], ignore_index=True)
    return Inventory(" and ".join(layouts), identify_patients(rows))


def _part(source: Path, prefix: str, files: Hashes, cache: Path, secret: bytes) -> Inventory:
    root, aside = source / prefix, set_aside(files)
    shown = {file: key for file, key in files.items() if file not in aside}
    facts = scan({key: root / file for file, key in shown.items()}, cache)
    reading = read_folder(Folder(root, sorted(shown), _tagged(shown, facts)))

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
            "study": ids(_texts(seen["study"])),
            "given": said["split"].fillna(said["file"].map(splits_by_folder(list(shown)))).astype("str"),
            "date": pd.Series(either("date"), dtype="str"),
            "findings": said["findings"],
            "republished": said["republished"].astype(bool),
            "view": pd.Series(map(view_name, either("view")), dtype="str"),
            "age": pd.Series(map(_years, either("age")), dtype=float),
            "sex": pd.Series([_SEXES.get((sex or "").casefold()) for sex in either("sex")], dtype="str"),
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
            (said["findings"].map(len) == 0, reasons.NO_LABEL),
        ]
    )
    return Inventory(reading.layout, rows)


def pseudonym(institution: str, key: bytes) -> str:
    """An institution's name is a DICOM tag, and sites appear in MLflow. Unkeyed, a list of hospitals would undo it."""
    return "site-" + hmac.digest(key, f"site:{institution.casefold()}".encode(), "sha256").hex()[:8]


def _tagged(files: Hashes, facts: pd.DataFrame) -> dict[tuple[str, str], list[str]]:
    tagged = defaultdict(list)
    for tag in "accession", "study":
        values = facts[tag].dropna().to_dict()
        for file, key in files.items():
            if key in values and (value := identifier(values[key])):
                tagged[tag, value].append(file)
    return tagged


def _texts(column: pd.Series) -> list[str | None]:
    return list(column.to_numpy(object, na_value=None))


def _years(text: str | None) -> float | None:
    """`61`, `61,5`, `061Y` and `18 months` are ages; anything else is unknown."""
    if not text or not (age := _AGE.fullmatch(unicodedata.normalize("NFKC", text).strip().casefold())):
        return None
    years = float(age[1].replace(",", ".")) * _YEARS[age[2]]
    return round(years, 2) if years <= 120 else None
