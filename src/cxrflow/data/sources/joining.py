"""From the rows of a label table to the files that they mean."""

import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

from cxrflow.data.sources import dates
from cxrflow.data.sources.entry import Entry, Folder, Reading, findings_in, identifier
from cxrflow.data.sources.given_splits import split_of_row, splits_named
from cxrflow.data.sources.spreadsheet import Columns, Table
from cxrflow.errors import CxrflowError
from cxrflow.imaging.decode import SUFFIXES

KEYS = ("file", "study", "accession")
_DETAILS = ("patient", "view", "modality", "age", "sex", "site")
_ROUNDED = re.compile(r"\d[.,]\d+E\+\d+", re.IGNORECASE)


Findings = Callable[[str], tuple[str, ...]]


def read_public(layout: str, folder: Folder, columns: Columns, findings: Findings = findings_in) -> Reading | None:
    """Read a public set, which is known by the column that `columns` calls its `mark`."""
    needed = {"file", "label", "patient", "mark"}
    tables = [table for sheet in folder.sheets if (table := sheet.table(columns, needed.issubset))]
    if not tables:
        return None
    return Reading(layout, join(folder, tables, findings), {table.name for table in tables}, public=True)


def join(folder: Folder, tables: list[Table], findings: Findings = findings_in) -> list[Entry]:
    files = _FileIndex(folder.files)
    by_name = splits_named(PurePosixPath(sheet.name).stem for sheet in folder.sheets)
    entries = []
    for table in tables:
        for row in table.rows:
            where = f"{table.name}, row {row['line']}"
            for column in "accession", "patient":
                if _ROUNDED.fullmatch(row.get(column, "")):
                    raise CxrflowError(
                        f"{where}: a spreadsheet has rounded the {column} to {row[column]}; export that column as text"
                    )
            matches = files.find(row["file"], table.name, where) if row.get("file") else []
            for key in KEYS[1:]:
                matches = matches or (folder.tagged or {}).get((key, identifier(row.get(key)) or ""), [])
            details: dict[str, Any] = {name: row.get(name) or None for name in _DETAILS}
            details["date"] = next(filter(None, map(row.get, dates.HEADINGS)), None)
            details["split"] = split_of_row(row) or by_name.get(PurePosixPath(table.name).stem)
            labels = findings(row.get("label", ""))
            entries += [Entry(file, labels, **details) for file in matches]
            if not matches:
                entries.append(
                    Entry(
                        next(filter(None, map(row.get, KEYS)), where),
                        labels,
                        **details,
                        found=False,
                        by_tag=not row.get("file"),
                    )
                )
    return entries


def completed(entries: list[Entry], others: list[Entry]) -> list[Entry]:
    """`entries`, with whatever more `others` say of the same files, such as their patients or splits."""
    known: dict[str, dict[str, Any]] = defaultdict(dict)
    for other in others:
        known[other.file] |= {name: value for name in (*_DETAILS, "split", "date") if (value := getattr(other, name))}
    return [
        replace(entry, **{name: value for name, value in known[entry.file].items() if not getattr(entry, name)})
        if entry.file in known
        else entry
        for entry in entries
    ]


class _FileIndex:
    """Finds a file by its path, the end of its path or its stem, in any letter case."""

    def __init__(self, files: list[str]) -> None:
        self._exact, self._suffixes = set(files), {_suffix(file) for file in files}
        self._by_ending: dict[str, list[str]] = defaultdict(list)
        for file in files:
            for ending in _endings(file):
                for spelling in {ending, posixpath.splitext(ending)[0]}:
                    self._by_ending[spelling].append(file)

    def find(self, cell: str, table: str, where: str) -> list[str]:
        path = posixpath.normpath(cell.replace("\\", "/"))
        if (suffix := _suffix(path)) in SUFFIXES - self._suffixes:  # A mirror has saved all in another format.
            pictures = self.find(path[: -len(suffix)], table, where)
            return [file for file in pictures if _suffix(file) in SUFFIXES]
        beside = posixpath.normpath(posixpath.join(posixpath.dirname(table), path))
        if beside in self._exact:
            return [beside]
        for dropped, ending in enumerate(_endings(path)):
            matches = self._by_ending.get(ending, [])
            if dropped:
                # The table names folders above ours. Folders that disagree mean another file.
                matches = [file for file in matches if file.count("/") == ending.count("/")]
            if len(matches) > 1:
                raise CxrflowError(f"{where}: {cell} could be {matches[0]} or {matches[1]}: give its full path")
            if matches:
                return matches
        return []


def _suffix(path: str) -> str:
    return posixpath.splitext(path)[1].lower()


def _endings(path: str) -> list[str]:
    parts = unicodedata.normalize("NFC", path).casefold().split("/")[-20:]
    return ["/".join(parts[start:]) for start in range(len(parts))]
