"""Tables as spreadsheets save them: any separator or encoding, blank rows, a title above the header."""

import csv
import io
import re
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import charset_normalizer

from cxrflow.errors import CxrflowError, first_line

SPREADSHEETS = (".csv", ".tsv", ".xlsx")
MAX_BYTES = 256 * 1024 * 1024
HEADER_WITHIN = 50

Columns = Mapping[str, Sequence[str]]  # A field, and the headings that it goes by.
Rows = Iterator[list[str]]


@dataclass(frozen=True)
class Table:
    name: str
    fields: frozenset[str]
    rows: list[dict[str, str]]  # The fields, and "line".


@dataclass(frozen=True)
class Sheet:
    name: str
    readings: list[Callable[[], Rows]]  # One for each separator that the file might use.

    def table(self, columns: Columns, enough: Callable[[set[str]], bool]) -> Table | None:
        """The table under the first row whose headings are `enough`, if there is one."""
        field_of = {heading: field for field, headings in columns.items() for heading in headings}
        for read in self.readings:
            rows = enumerate(read(), 1)
            for _ in range(HEADER_WITHIN):
                with suppress(csv.Error):  # A title with a stray quote, or not this separator.
                    _, row = next(rows, (0, []))
                    fields = [field_of.get(_plain(cell)) for cell in row]
                    if enough({field for field in fields if field}):
                        return self._below(row, fields, rows)
        return None

    def _below(self, header: list[str], fields: list[str | None], rows: Iterator[tuple[int, list[str]]]) -> Table:
        column_of: dict[str, int] = {}
        for at, field in enumerate(fields):
            if field and (other := column_of.setdefault(field, at)) != at:
                raise CxrflowError(
                    f"{self.name}: the columns '{header[other]}' and '{header[at]}' could both be the {field}: "
                    "rename or remove one"
                )
        table, line = [], 0
        try:
            for line, row in rows:
                cells = [cell.strip() for cell in row]
                if any(cells[len(header) :]):
                    raise CxrflowError(
                        f"{self.name}, row {line}: more cells than headings; a value that holds the separator "
                        "needs quotes"
                    )
                if any(cells) and row != header:
                    cells += [""] * (len(header) - len(cells))
                    table.append({"line": str(line)} | {field: cells[at] for field, at in column_of.items()})
        except csv.Error as error:
            raise CxrflowError(f"{self.name}, after row {line}: a quote is not closed, or not doubled") from error
        return Table(self.name, frozenset(column_of), table)


def read_sheets(path: Path, name: str) -> list[Sheet]:
    _check_size(path.stat().st_size, name)
    if name.lower().endswith(".xlsx"):
        return _workbook(path, name)
    text = str(charset_normalizer.from_path(path).best() or "")
    return [Sheet(name, [partial(_delimited, text, separator) for separator in ",;\t|"])]


def _delimited(text: str, separator: str) -> Rows:
    return csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True)


def _workbook(path: Path, name: str) -> list[Sheet]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            _check_size(sum(member.file_size for member in archive.infolist()), name)
        book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
        sheets = []
        for sheet in book.worksheets:
            sheet.reset_dimensions()
            rows = [["" if cell is None else str(cell) for cell in row] for row in sheet.values]
            width = max(map(len, rows[:HEADER_WITHIN]), default=0)
            rows = [(row + [""] * width)[:width] for row in rows]
            sheets.append(Sheet(name, [rows.__iter__]))
    except CxrflowError:
        raise
    except Exception as error:  # Damage shows as a zip, XML, key or value error.
        raise CxrflowError(f"{name} is not a readable workbook: {first_line(error)}") from error
    return sheets


def _check_size(count: int, name: str) -> None:
    if count > MAX_BYTES:
        raise CxrflowError(f"{name} is over the limit of {MAX_BYTES // 2**20} MiB for a table")


def _plain(heading: str) -> str:
    """`Age (years)` is `age`; `Patient_ID` is `patientid`."""
    return re.sub(r"\([^()]*\)|[\W_]", "", heading[:100].casefold())
