"""Taking a patient's rows out of a source's tables. The other rows read as they did."""

import io
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise

from cxrflow.data.sources.entry import Folder
from cxrflow.data.sources.joining import Joined, join
from cxrflow.data.sources.spreadsheet import (
    COMPRESSIONS,
    Sheet,
    decoded,
    is_table,
    lines_of,
    packing_of,
    read_sheets,
    unpacked,
)
from cxrflow.data.sources.table import Table, read_table
from cxrflow.errors import CxrflowError
from cxrflow.imaging.details import identifier


def without_rows(folder: Folder, gone: set[str], ids: set[str]) -> Iterator[tuple[str, bytes, int]]:
    """Each table that has rows for those files or ids, read or not: its name, its new content, and their number."""
    sheets: list[Sheet] = []
    for name in (name for name in folder.files if is_table(name) and name not in gone):
        with suppress(CxrflowError):
            sheets += read_sheets(folder.place(name), name, len(folder.files))
    tables: dict[int, Table] = {}
    for at, sheet in enumerate(sheets):
        with suppress(CxrflowError):
            tables |= {at: table} if (table := read_table(sheet, folder)) else {}
    joined = dict(zip(tables, join(folder, list(tables.values()), strict=False), strict=True))

    by_file: dict[str, list[tuple[Sheet, set[int], int]]] = defaultdict(list)
    for at, sheet in enumerate(sheets):
        lines, count = _of_rows(joined[at], gone, ids, sheet) if at in joined else _of_names(sheet, folder, gone)
        by_file[sheet.name].append((sheet, lines, count))
    for name, parts in by_file.items():
        if count := sum(count for _, _, count in parts):
            (sheet, lines, _), *_ = parts
            content = (
                _workbook(parts) if sheet.text is None else _text(sheet, lines, unpacked(folder.place(name), name))
            )
            yield name, _packed(content, name), count


def _of_rows(joined: Joined, gone: set[str], ids: set[str], sheet: Sheet) -> tuple[set[int], int]:
    """The lines to drop, and how many rows they are. A quoted cell may run over several."""
    patient = joined.table.columns.get("patient")
    theirs = set()
    for line, cells, files in joined:
        has_id = patient is not None and identifier(cells[patient]) in ids
        # An image that stays keeps its row: there the id is a placeholder, and the row someone else's.
        stays = joined.table.is_keyed and files and gone.isdisjoint(files)
        if (files and gone.issuperset(files)) or (has_id and not stays):
            theirs.add(line)
    if sheet.text is None or not theirs:
        return theirs, len(theirs)
    starts = [line for line, _ in joined.table.rows] + [2 + sum(1 for _ in lines_of(sheet.text, sheet.name))]
    return {line for start, end in pairwise(starts) if start in theirs for line in range(start, end)}, len(theirs)


def _of_names(sheet: Sheet, folder: Folder, gone: set[str]) -> tuple[set[int], int]:
    """Of what is no table that we know, such as a list of files or checksums: the lines that name such a file."""
    if not gone:
        return set(), 0
    texts = enumerate(lines_of(sheet.text, sheet.name), 1) if sheet.text is not None else None
    lines = {
        line
        for line, text in texts or ((line, ",".join(cells)) for line, cells in sheet.readings[0]())
        for word in {text.strip(), *re.split(r"[\s,;|\"*]+", text)}
        if "." in word and (files := folder.index.candidates(word[:1000], sheet.name)) and gone.issuperset(files)
    }
    return lines, len(lines)


def _text(sheet: Sheet, lines: set[int], old: bytes) -> bytes:
    match = decoded(old)
    assert match is not None
    kept = (text for line, text in enumerate(lines_of(sheet.text or "", sheet.name), 1) if line not in lines)
    return "".join(kept).encode("utf_8_sig" if match.bom and match.encoding == "utf_8" else match.encoding)


def _workbook(sheets: list[tuple[Sheet, set[int], int]]) -> bytes:
    """A new one, with the values alone: comments and pivot caches may hold the patient too."""
    import openpyxl
    from openpyxl.cell import WriteOnlyCell

    book, stream = openpyxl.Workbook(write_only=True), io.BytesIO()
    for sheet, lines, _ in sheets:
        new = book.create_sheet()
        for row in (
            [WriteOnlyCell(new, cell or None) for cell in cells]
            for line, cells in sheet.readings[0]()
            if line not in lines
        ):
            for cell in row:
                cell.data_type = "s"  # Never a formula.
            new.append(row)
    book.save(stream)
    return stream.getvalue()


def _packed(content: bytes, name: str) -> bytes:
    if (packing := packing_of(name)) != "zip":
        return bytes(COMPRESSIONS[packing].compress(content)) if packing else content
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name.rpartition("/")[2][:-4], content)
    return stream.getvalue()
