"""A sheet as a table: its header, what each column holds, and the rows below."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, islice

from cxrflow.data.sources.entry import Folder
from cxrflow.data.sources.findings import BLANK, NO, UNSURE, is_finding, mark_in
from cxrflow.data.sources.given_splits import splits_named
from cxrflow.data.sources.headings import FINDING, KEYS, Naming, fields_of, is_certain, is_id, is_idle, one_each, plain
from cxrflow.data.sources.spreadsheet import Row, Sheet, lines_of
from cxrflow.errors import CxrflowError
from cxrflow.imaging.decode import SUFFIXES
from cxrflow.imaging.folders import may_be_image
from cxrflow.recipes.labels import canonical

HEADER_WITHIN = 50

_SUFFIX = rf"({'|'.join(map(re.escape, sorted(SUFFIXES)))})"
# Without a header: by the number of columns, and the place of the file's.
_USUAL_ORDER = {
    (2, 0): "file label",
    (2, 1): "label file",
    (3, 1): "patient file label",
    (4, 1): "patient file label site",
}
_ABOUT = {"patients": "patient", "subjects": "patient", "studies": "study"}  # The `id` in a table of this name.


@dataclass(frozen=True)
class Table:
    name: str
    header: Sequence[str]
    rows: list[Row]  # Each as long as the header.
    columns: Mapping[str, int]  # Of each field.
    findings: Mapping[str, int] = field(default_factory=dict)  # The column of each finding, if that is how it labels.
    blank: str | None = None  # What a blank under a finding means, if that is known beforehand.
    guessed: bool = False  # That it holds labels: no heading and no user has said so.

    @classmethod
    def of(cls, name: str, fields: Sequence[str], rows: list[Row]) -> "Table":
        return cls(name, fields, rows, {field: at for at, field in enumerate(fields)})

    @property
    def is_labelled(self) -> bool:
        return "label" in self.columns or bool(self.findings)

    @property
    def has_header(self) -> bool:
        return self.header[0] != "1"

    @property
    def is_keyed(self) -> bool:
        return not self.columns.keys().isdisjoint(KEYS)

    @property
    def unused(self) -> dict[int, str]:
        """The columns that are not understood."""
        used = {*self.columns.values(), *self.findings.values()}
        return {at: name for at, name in enumerate(self.header) if at not in used and not is_idle(name)}

    @cached_property
    def ids(self) -> dict[str, int]:
        """The columns by which another table may be joined to it."""
        others = {plain(name): at for at, name in self.unused.items() if is_id(name)}
        return others | {name: at for name, at in self.columns.items() if name in (*KEYS[1:], "patient")}

    @cached_property
    def blank_means(self) -> str:
        """Under a finding. A table that has zeros would have written one."""
        has_zeros = any(mark_in(cells[at]) == NO for _, cells in self.rows for at in self.findings.values())
        return self.blank or (UNSURE if has_zeros else NO)

    def cells_at(self, column: int) -> list[str]:
        return [cells[column] for _, cells in self.rows]

    def without(self, *fields: str) -> "Table":
        return replace(self, columns={name: at for name, at in self.columns.items() if name not in fields})

    def unlabelled(self) -> "Table":
        return replace(self.without("label"), findings={})

    def columns_of_marks(self) -> dict[str, int]:
        """The unused columns that hold 1, 0, -1 or blank, if any holds more than blanks.

        A finding's column with some other cell is among them, to be refused. Without it, its images would be normal.
        """
        marks = {at: Counter(map(mark_in, self.cells_at(at))) for at in self.unused if at not in self.ids.values()}
        found = {}
        for at, counts in marks.items():
            name, is_mostly_marks = canonical(self.header[at]), 10 * counts[None] <= counts.total() - counts[BLANK]
            if is_mostly_marks or is_finding(name.removesuffix("-19").rpartition("-")[2]):
                found[name] = at
        return found if any(marks[at].keys() - {BLANK, None} for at in found.values()) else {}


def heads(sheet: Sheet) -> Iterator[tuple[list[Row], Iterable[Row]]]:
    """By each separator, the rows among which the header may be, and the rest."""
    for read in sheet.readings:
        yield list(islice(rows := read(), HEADER_WITHIN)), rows


def read_table(sheet: Sheet, folder: Folder) -> Table | None:
    """None if nothing in it tells what its rows are about."""
    named = folder.amendments.columns
    for head, rest in heads(sheet):
        for at, (_, header) in enumerate(head):
            if len(fields := fields_of(header, named)) > 1 and not fields.keys().isdisjoint(KEYS):
                return _rekeyed(under(sheet, header, chain(head[at + 1 :], rest), named), sheet, folder)
    try:
        return _by_content(sheet, folder) or _by_any_id(sheet, named) or _spaced(sheet, folder)
    except CxrflowError:
        if named and not sheet.may_be_prose:
            raise
        return None  # It may not be meant for us. If it seems to be, it is refused as unread.


def under(sheet: Sheet, header: list[str], below: Iterable[Row], named: Naming) -> Table:
    rows = []
    for line, cells in below:
        if not cells:
            raise CxrflowError(f"{sheet.name}, row {line}: a quote is not closed, or not doubled")
        if any(cells[len(header) :]) and sheet.text is not None:
            raise CxrflowError(
                f"{sheet.name}, row {line}: more cells than headings; a value that holds the separator needs quotes"
            )
        if any(cells[: len(header)]) and cells != header:
            rows.append((line, (cells + [""] * (len(header) - len(cells)))[: len(header)]))
    fields = fields_of(header, named)
    findings = {canonical(header[at]): at for at in fields.get(FINDING, ())}
    columns = one_each(fields, header, sheet.name)
    guessed = "label" in columns and not is_certain("label", header[columns["label"]], named)
    return Table(sheet.name, header, rows, columns, findings, guessed=guessed)


def _has_suffix(cell: str) -> bool:
    return bool(re.search(rf"{_SUFFIX}$", cell[-8:].lower()))


def _rekeyed(table: Table, sheet: Sheet, folder: Folder) -> Table:
    """Images are often numbered, and an `id` may just as well number rows, patients or classes."""
    keys = {name: at for name, at in table.columns.items() if name in KEYS}
    if any(is_certain(name, table.header[at], folder.amendments.columns) for name, at in keys.items()):
        return table
    for at in *keys.values(), *table.unused:
        cells = table.cells_at(at)[:HEADER_WITHIN]
        files = [cell for cell in cells if _has_suffix(cell) and folder.index.candidates(cell, sheet.name)]
        if 2 * len(files) > len(cells):
            others = {name: column for name, column in table.columns.items() if column != at}
            return replace(table, columns=others | {"file": at})
    if "file" not in keys or plain(table.header[keys["file"]]) != "id":
        return table
    if (about := _ABOUT.get(plain(sheet.stem))) and about not in table.columns:
        return replace(table, columns={**table.without("file").columns, about: keys["file"]})
    labels = table.cells_at(table.columns["label"]) if "label" in table.columns else []
    return replace(table, guessed=True) if labels and len(set(labels)) == len(labels) else table


def _by_content(sheet: Sheet, folder: Folder) -> Table | None:
    """Most of one column names images. The header is the row above them, if there is one."""
    named = folder.amendments.columns
    for head, rest in heads(sheet):
        if not (found := _images_in(head, sheet, folder)):
            continue
        column, first = found
        filled = [at for at, (_, cells) in enumerate(head[:first]) if sum(map(bool, cells)) > 1 and column < len(cells)]
        if not filled or len(head[filled[-1]][1]) < len(head[first][1]):
            return _numbered(sheet, [*head[first:], *rest], column, named)
        at = next((at for at in filled if fields_of(head[at][1], named)), filled[-1])
        table = under(sheet, head[at][1], chain(head[at + 1 :], rest), named)
        # A patient's number or age names an image only by chance.
        if table.is_keyed or (column in table.columns.values() and not _has_suffix(head[first][1][column])):
            return table if table.is_keyed or table.ids else None
        return replace(table, columns={**table.columns, "file": column})
    return None


def _images_in(head: list[Row], sheet: Sheet, folder: Folder) -> tuple[int, int] | None:
    """The column that names most images, and the first row in which it does."""

    def names_image(cell: str) -> bool:
        if _has_suffix(cell) and not sheet.may_be_prose:
            return True
        return bool(cell) and any(map(may_be_image, folder.index.candidates(cell[:1000], sheet.name)))

    hits: dict[int, list[int]] = {}
    for at, (_, cells) in enumerate(head):
        for column, cell in enumerate(cells[:100] if len(cells) > 1 else ()):
            if names_image(cell):
                hits.setdefault(column, []).append(at)
    if not hits:
        return None
    # Row numbers can name images too, so a name with a suffix comes first.
    column = max(sorted(hits), key=lambda column: (len(hits[column]), "." in head[hits[column][0]][1][column]))
    first = hits[column][0]
    return (column, first) if 2 * len(hits[column]) >= len(head) - first else None


def _numbered(sheet: Sheet, rows: list[Row], file: int, named: Naming) -> Table:
    """With no header, columns go by their numbers, and those that nobody has named by their usual order."""
    width = max(at + 1 for _, cells in rows for at, cell in enumerate(cells) if cell)
    table = under(sheet, [str(at + 1) for at in range(width)], rows, named)
    fields = _USUAL_ORDER.get((width, file), "").split()
    usual = {name: at for at, name in enumerate(fields) if table.header[at] not in named} | {"file": file}
    if "label" in usual:
        labels = set(table.cells_at(usual["label"]))
        if table.is_labelled or ("site" in usual and None not in map(mark_in, {*labels, *table.cells_at(width - 1)})):
            usual = {name: at for name, at in usual.items() if name in ("patient", "file")}
        elif len(splits_named(labels)) == len(labels):
            usual["split"] = usual.pop("label")
    return replace(table, columns=usual | dict(table.columns), guessed="label" in usual)


def _by_any_id(sheet: Sheet, named: Naming) -> Table | None:
    """It names no image, so only ids can join it to one. The header has more known words than a title."""

    def known(cells: list[str]) -> int:
        fields = fields_of(cells, named)
        keyed = not fields.keys().isdisjoint((*KEYS, "patient")) or (any(map(is_id, cells)) and not sheet.may_be_prose)
        return (1 + len(fields)) * keyed * (sum(map(bool, cells)) > 1)

    rows = [(known(cells), head, at, rest) for head, rest in heads(sheet) for at, (_, cells) in enumerate(head)]
    score, head, at, rest = max(rows, key=lambda row: row[0], default=(0, [], 0, ()))
    return under(sheet, head[at][1], chain(head[at + 1 :], rest), named) if score else None


def _spaced(sheet: Sheet, folder: Folder) -> Table | None:
    """A list with spaces between: `FILE LABEL`, or `PATIENT FILE LABEL [SITE]`. Names may hold spaces too."""
    rows: list[Row] = []
    lines = [(line, text) for line, text in enumerate(lines_of(sheet.text or "", sheet.name), 1) if text.strip()]
    for line, text in lines:
        if (end := re.search(rf"{_SUFFIX}\s", text, re.IGNORECASE)) and (after := text[end.end() :].split()):
            words = text[: end.end()].split()[:20]
            starts = (at for at in range(len(words)) if folder.index.candidates(" ".join(words[at:]), sheet.name))
            start = next(starts, len(words) - 1)
            rows.append((line, [" ".join(words[:start]), " ".join(words[start:]), *after]))
    if 2 * len(rows) <= len(lines) or not any(folder.index.candidates(cells[1], sheet.name) for _, cells in rows):
        return None
    named, has_patients = folder.amendments.columns, any(cells[0] for _, cells in rows)
    are_marks = all(mark_in(word) for _, cells in rows for word in cells[2:])
    if not are_marks and not (any(map(str.isdigit, named)) and len({len(cells) for _, cells in rows}) == 1):
        for _, cells in rows:
            last = 3 if cells[0] else 2  # The site, or else the label, takes the rest of the line.
            cells[last:] = [" ".join(cells[last:])]
    return _numbered(sheet, [(line, cells[not has_patients :]) for line, cells in rows], int(has_patients), named)
