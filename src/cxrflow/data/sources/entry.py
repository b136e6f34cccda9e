"""What a reader is given, and what it makes."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from cxrflow.data.sources.spreadsheet import SPREADSHEETS, Sheet, read_sheets
from cxrflow.recipes.labels import canonical

_NO_LABEL = frozenset({"", "-", "?", "todo", "unknown", "n/a", "nan", "null", "#n/a"})
_NO_PATIENT = _NO_LABEL | {"na", "none", "anon", "anonymous", "anonymized", "anonymised"}


@dataclass(frozen=True)
class Folder:
    """One download or export."""

    root: Path
    files: list[str]  # Relative to `root`, with forward slashes.
    # The files of each accession number and study UID. None until the files have been decoded.
    tagged: Mapping[tuple[str, str], list[str]] | None = None

    @cached_property
    def sheets(self) -> list[Sheet]:
        # Deeper text files are reports on single studies, and there can be thousands.
        names = [
            name
            for name in self.files
            if name.lower().endswith(SPREADSHEETS) or (name.lower().endswith(".txt") and name.count("/") < 2)
        ]
        return [sheet for name in names for sheet in read_sheets(self.root / name, name)]


@dataclass(frozen=True, slots=True)
class Entry:
    """What a source says about one image. Where it is silent, the image's DICOM tags are asked."""

    file: str
    findings: tuple[str, ...]
    patient: str | None = None
    folder: str | None = None  # It stands for the patient if neither the source nor the tags name one.
    view: str | None = None
    modality: str | None = None
    age: str | None = None
    sex: str | None = None
    site: str | None = None
    split: str | None = None
    date: str | None = None  # Of the study, as it was written.
    republished: bool = False  # Taken from a paper or a web page, so perhaps heavily cropped.
    found: bool = True
    by_tag: bool = False  # It has no file name, only a study UID or an accession number.


@dataclass(frozen=True)
class Reading:
    layout: str
    entries: list[Entry]
    tables: set[str] = field(default_factory=set)
    public: bool = False  # A public set's patient ids mean nothing in any other set.
    has_patient_tags: bool = True


def findings_in(text: str) -> tuple[str, ...]:
    names = (canonical(part) for part in re.split(r"[|;,]", text))
    return tuple(sorted({name for name in names if name not in _NO_LABEL}))


def identifier(text: str | None) -> str | None:
    """The same id, whether or not a spreadsheet has taken it for a number."""
    spelled = unicodedata.normalize("NFKC", text or "").strip().casefold()
    if re.fullmatch(r"[1-9]\d{0,2}([ ,.'])\d{3}(\1\d{3})*", spelled):
        return re.sub(r"\D", "", spelled)
    if number := re.fullmatch(r"(\d+)(?:[.,]0+)?", spelled):
        return number[1].lstrip("0") or "0"
    return None if spelled in _NO_PATIENT else spelled
