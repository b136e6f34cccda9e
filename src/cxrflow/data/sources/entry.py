"""What a reader is given, and what it makes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from cxrflow.data.sources.amendments import Amendments
from cxrflow.data.sources.file_index import FileIndex
from cxrflow.data.sources.spreadsheet import Sheet, is_table, read_sheets


@dataclass(frozen=True)
class Folder:
    """One download or export."""

    place: Callable[[str], Path]  # Where a file's content is.
    files: list[str]  # With forward slashes.
    # The files of each accession number, study UID and patient id. None until the files have been decoded.
    tagged: Mapping[tuple[str, str], list[str]] | None = None
    amendments: Amendments = field(default_factory=Amendments)

    @cached_property
    def sheets(self) -> list[Sheet]:
        names = (name for name in self.files if is_table(name) and not self.amendments.skips(name))
        return [sheet for name in names for sheet in read_sheets(self.place(name), name, len(self.files))]

    @cached_property
    def index(self) -> FileIndex:
        return FileIndex(self.files)


@dataclass(frozen=True, slots=True)
class Entry:
    """What a source says about one image. Where it is silent, the image's DICOM tags are asked."""

    file: str
    findings: tuple[str, ...]
    absent: tuple[str, ...] = ()  # Only a table with a column for each finding has these two.
    unknown: tuple[str, ...] = ()
    patient: str | None = None
    folder: str | None = None  # It stands for the patient if neither the source nor the tags name one.
    study: str | None = None
    view: str | None = None
    modality: str | None = None
    age: str | None = None
    sex: str | None = None
    site: str | None = None
    split: str | None = None
    date: str | None = None  # Of the study, as it was written.
    republished: bool = False  # Taken from a paper or a web page, so perhaps heavily cropped.
    found: bool = True
    by_tag: bool = False  # It has no file name, only what a DICOM tag may match.


@dataclass(frozen=True)
class Reading:
    layout: str
    entries: list[Entry]
    tables: set[str] = field(default_factory=set)
    public: bool = False  # A public set's patient ids mean nothing in any other set.
    has_patient_tags: bool = True
    unread: str | None = None  # What is wrong with a table that may hold labels, and what to type.
