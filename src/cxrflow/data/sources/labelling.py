"""From joined tables to an entry for each image."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import groupby
from typing import Any

from cxrflow.data.sources.entry import Entry, Folder
from cxrflow.data.sources.findings import Findings, findings_in, mark_in, marked, together
from cxrflow.data.sources.given_splits import split_of_row, splits_named
from cxrflow.data.sources.headings import DETAILS, KEYS
from cxrflow.data.sources.joining import Joined
from cxrflow.errors import CxrflowError

Labels = Callable[[str], tuple[str, ...]]
_SAID = (*DETAILS, "study")


def entries_of(folder: Folder, tables: Sequence[Joined], labels: Labels = findings_in) -> list[Entry]:
    """A table labels only the images that no surer one does. Boxes come last, since not every finding has one."""
    entries: list[Entry] = []
    labelled = sorted((joined for joined in tables if joined.table.is_labelled), key=_doubt)
    for _, alike in groupby(labelled, _doubt):
        taken = {entry.file for entry in entries if entry.found}
        entries += [entry for joined in alike for entry in _entries(folder, joined, labels) if entry.file not in taken]
    return completed(folder, entries, tables)


def _doubt(joined: Joined) -> tuple[bool, bool, bool]:
    return "box" in joined.table.columns, joined.table.guessed, not joined.table.has_header


def completed(folder: Folder, entries: list[Entry], tables: Sequence[Joined]) -> list[Entry]:
    """With whatever more the tables say of the same files, such as their patients or splits."""
    known: dict[str, dict[str, Any]] = defaultdict(dict)
    for joined in tables if len(tables) > 1 or not any(each.table.is_labelled for each in tables) else ():
        for _, details, files in _details(folder, joined):
            for file in files:
                known[file] |= {name: value for name, value in details.items() if value}
    return [
        replace(entry, **{name: value for name, value in known[entry.file].items() if not getattr(entry, name)})
        if entry.file in known
        else entry
        for entry in entries
    ]


def _details(folder: Folder, joined: Joined) -> Iterator[tuple[dict[str, str], dict[str, Any], list[str]]]:
    """Each row's cells by their fields, what it says beside labels, and its files."""
    stems = {sheet.name: sheet.stem for sheet in folder.sheets}
    by_name = splits_named(stems.values()).get(stems.get(joined.table.name, ""))
    for _, cells, files in joined:
        row = {field: cells[at] for field, at in joined.table.columns.items()}
        details = {name: row.get(name) or None for name in _SAID} | {"split": split_of_row(row) or by_name}
        if row.get("plane", "").casefold() == "lateral":
            details["view"] = "lateral"
        yield row, details, files


def _entries(folder: Folder, joined: Joined, labels: Labels) -> Iterator[Entry]:
    table = joined.table

    @lru_cache(maxsize=4096)
    def of_marks(*cells: str) -> Findings:
        marks = dict(zip(table.findings, map(mark_in, cells), strict=True))
        if wrong := [(name, cell) for (name, mark), cell in zip(marks.items(), cells, strict=True) if mark is None]:
            raise CxrflowError(
                f"{table.name}: the column {wrong[0][0]} has '{wrong[0][1][:40]}', not 1, 0, -1 or blank: "
                "correct it, or name the findings' columns with --column finding=HEADING"
            )
        return marked(marks, table.blank_means)

    # Rows that name another patient or split stay apart, so that the disagreement is seen.
    images: dict[tuple[Any, ...], tuple[dict[str, Any], list[Findings]]] = {}
    for (line, cells), (row, details, files) in zip(table.rows, _details(folder, joined), strict=True):
        said = of_marks(*(cells[at] for at in table.findings.values())) if table.findings else None
        said = Findings(labels(row["label"])) if said is None else said
        missing = next(filter(None, map(row.get, KEYS)), f"{table.name}, row {line}")
        for file in files or [missing]:
            about: dict[str, Any] = details | {
                "file": file,
                "found": bool(files),
                "by_tag": not files and not row.get("file"),
            }
            images.setdefault((file, details["patient"], details["split"]), (about, []))[1].append(said)
    for about, rows in images.values():
        for each in list(dict.fromkeys(filter(None, rows))) if (whole := together(rows)) is None else [whole]:
            yield Entry(findings=each.present, absent=each.absent, unknown=each.unknown, **about)
