"""A sheet as a table: its header, what each column holds, and the rows below."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, islice

from cxrflow.data.sources.entry import Folder
from cxrflow.data.sources.findings import BLANK, NO, UNSURE, mark_in
from cxrflow.data.sources.headings import FINDING, KEYS, Naming, fields_of, is_id, is_idle, one_each, plain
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


@dataclass(frozen=True)
class Table:
    name: str
    header: Sequence[str]
    rows: list[Row]  # Each as long as the header.
    columns: Mapping[str, int]  # Of each field.
    findings: Mapping[str, int] = field(default_factory=dict)  # The column of each finding, if that is how it labels.
    blank: str | None = None  # What a blank under a finding means, if that is known beforehand.

    @classmethod
    def of(cls, name: str, fields: Sequence[str], rows: list[Row]) -> "Table":
        return cls(name, fields, rows, {field: at for at, field in enumerate(fields)})

    @property
    def is_labelled(self) -> bool:
        return "label" in self.columns or bool(self.findings)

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

    def columns_of_marks(self) -> dict[str, int]:
        """The unused columns that hold only 1, 0, -1 or blank, if any holds more than blanks."""
        marks = {at: {mark_in(cells[at]) for _, cells in self.rows} for at in self.unused.keys() - self.ids.values()}
        found = {canonical(self.header[at]): at for at in sorted(marks) if None not in marks[at]}
        return found if any(marks[at] - {BLANK} for at in found.values()) else {}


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
                return under(sheet, header, chain(head[at + 1 :], rest), named)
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
    return Table(sheet.name, header, rows, one_each(fields, header, sheet.name), findings)


def _by_content(sheet: Sheet, folder: Folder) -> Table | None:
    """Most of one column names images. The header is the row above them, or else the columns go by their numbers."""

    def names_image(cell: str) -> bool:
        named = re.search(rf"{_SUFFIX}$", cell[-8:].lower()) and not sheet.may_be_prose
        return bool(named or (cell and any(map(may_be_image, folder.index.candidates(cell[:1000], sheet.name)))))

    for head, rest in heads(sheet):
        wide = [(at, cells) for at, (_, cells) in enumerate(head) if len(cells) > 1]
        hits = [
            [at for at, cells in wide if column < len(cells) and names_image(cells[column])]
            for column in range(min(100, max((len(cells) for _, cells in wide), default=0)))
        ]
        # Row numbers can name images too, so a name with a suffix comes first.
        ranked = sorted(
            enumerate(hits), key=lambda hit: (-len(hit[1]), not hit[1] or "." not in head[hit[1][0]][1][hit[0]])
        )
        if not ranked or not (found := ranked[0][1]) or 2 * len(found) < len(head) - found[0]:
            continue
        column, first, named = ranked[0][0], found[0], dict(folder.amendments.columns)
        above = [(at, cells) for at, cells in wide if at < first and sum(map(bool, cells)) > 1 and column < len(cells)]
        if above and len(above[-1][1]) >= len(head[first][1]):
            at, header = next((row for row in above if fields_of(row[1], named)), above[-1])
        else:
            at, header = first - 1, [str(n + 1) for n in range(max(len(cells) for at, cells in wide if at >= first))]
            usual = zip(header, _USUAL_ORDER.get((len(header), column), "").split(), strict=False)
            named |= {number: field for number, field in usual if number not in named}
        table = under(sheet, header, chain(head[at + 1 :], rest), named)
        return table if table.is_keyed else replace(table, columns={**table.columns, "file": column})
    return None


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
            patient, file = " ".join(words[:start]), " ".join(words[start:])
            label, site = (after[0], " ".join(after[1:])) if patient else (" ".join(after), "")
            rows.append((line, [patient, file, label, site]))
            if len(after) > 1 and all(map(mark_in, after)):
                numbers = [str(at + 1) for at in range(1 + len(after))]  # A column for each finding, but which?
                return Table(sheet.name, numbers, [(line, [file, *after])], {"file": 0})
    if 2 * len(rows) <= len(lines) or not any(folder.index.candidates(cells[1], sheet.name) for _, cells in rows):
        return None
    return Table.of(sheet.name, ["patient", "file", "label", "site"], rows)
