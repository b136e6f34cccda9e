"""The cells of a table's file, however it was saved: any separator, compressed, or as a workbook."""

import bz2
import csv
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import charset_normalizer

from cxrflow.errors import CxrflowError, first_line

MAX_BYTES = 256 * 2**20  # Unpacked.
MAX_LINE = 2**20
MAX_COLUMNS = 1024  # Of a workbook. What lies further right is not read.
ROWS, ROWS_FOR_EACH_FILE = 500_000, 10
SEPARATORS = ",;\t|"
COMPRESSIONS: dict[str, Any] = {"gz": gzip, "bz2": bz2, "xz": lzma}

_NAME = re.compile(r"(?P<stem>.*)\.(?P<kind>csv|tsv|txt|xlsx)(\.(?P<packing>gz|bz2|xz|zip))?", re.IGNORECASE)

Row = tuple[int, list[str]]  # Its first line, and its cells. One with a stray quote has none.


@dataclass(frozen=True)
class Sheet:
    name: str
    readings: list[Callable[[], Iterator[Row]]]  # Its filled rows, by each separator that it might use.
    text: str | None = None  # Unless it is in a workbook.

    @property
    def stem(self) -> str:
        return _parts(self.name)["stem"].rpartition("/")[2]

    @property
    def may_be_prose(self) -> bool:
        return _parts(self.name)["kind"] == "txt"


def is_table(name: str) -> bool:
    """Deeper text files are reports on single studies, and there can be thousands."""
    return bool(_NAME.fullmatch(name)) and (_parts(name)["kind"] != "txt" or name.count("/") < 3)


def is_workbook(name: str) -> bool:
    return _parts(name)["kind"] == "xlsx"


def packing_of(name: str) -> str:
    return _parts(name)["packing"]


def _parts(name: str) -> dict[str, str]:
    found = _NAME.fullmatch(name)
    assert found
    return {"stem": found["stem"], "kind": found["kind"].lower(), "packing": (found["packing"] or "").lower()}


def read_sheets(path: Path, name: str, files: int) -> list[Sheet]:
    """`files` is how many it could describe."""
    data, most = unpacked(path, name), ROWS + ROWS_FOR_EACH_FILE * files
    if is_workbook(name):
        return _workbook(data, name, most)
    _check_rows(max(data.count(b"\n"), data.count(b"\r")), most, name)
    if (match := decoded(data)) is None and _parts(name)["kind"] != "txt":
        raise CxrflowError(f"{name} is in none of the encodings UTF-8, UTF-16 and cp1252: save it as 'CSV UTF-8'")
    text = str(match or "")
    return [Sheet(name, [partial(_delimited, text, separator, name) for separator in SEPARATORS], text)]


def decoded(data: bytes) -> charset_normalizer.CharsetMatch | None:
    # With no sample to judge by, the first that decodes is taken. Judging finds cp1252 likelier than UTF-8 for `肺炎`.
    return charset_normalizer.from_bytes(data, 1, 1, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()


def unpacked(path: Path, name: str) -> bytes:
    _check_size(path.stat().st_size, name)
    if not (packing := packing_of(name)):
        return path.read_bytes()
    try:
        if packing == "zip":
            with zipfile.ZipFile(path) as archive:
                (member,) = (each for each in archive.infolist() if not each.filename.startswith("__MACOSX"))
                _check_size(member.file_size, name)
                return archive.read(member)
        with COMPRESSIONS[packing].open(path) as stream:
            _check_size(stream.seek(MAX_BYTES + 1), name)
            stream.seek(0)
            return bytes(stream.read())
    except (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, lzma.LZMAError, zlib.error) as error:
        raise CxrflowError(f"{name} cannot be unpacked into one table: {first_line(error)}") from error


def lines_of(text: str, name: str) -> Iterator[str]:
    for line in re.finditer(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text):
        if line.end() - line.start() > MAX_LINE:
            raise CxrflowError(f"{name} has a line over the limit of {MAX_LINE // 2**20} MiB")
        yield line[0]


def _delimited(text: str, separator: str, name: str) -> Iterator[Row]:
    reader = csv.reader(lines_of(text, name), delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        line = reader.line_num + 1
        try:
            if any(cells := [cell.strip() for cell in next(reader)]):
                yield line, cells
        except csv.Error:
            yield line, []
        except StopIteration:
            return


def _workbook(data: bytes, name: str, most: int) -> list[Sheet]:
    import openpyxl

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            _check_size(sum(member.file_size for member in archive.infolist()), name)
            _check_rows(sum(archive.read(member).count(b"<row") for member in archive.infolist()), most, name)
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        return [Sheet(name, [list(_filled_rows(sheet)).__iter__]) for sheet in book.worksheets]
    except CxrflowError:
        raise
    except Exception as error:  # Damage shows as a zip, XML, key or value error.
        raise CxrflowError(f"{name} is not a readable workbook: {first_line(error)}") from error


def _filled_rows(sheet: Any) -> Iterator[Row]:
    """Real sheets have formatted cells in their far corners, a million empty rows away."""
    empty = None
    for line, row in enumerate(sheet.iter_rows(max_row=2**20, max_col=MAX_COLUMNS, values_only=True), 1):
        if row is empty or not (filled := len(row) - row.count(None)):
            empty = row  # The rows that the file omits are all one object.
            continue
        cells: list[str] = []
        for cell in row:
            cells.append("" if cell is None else str(cell).strip())
            if not (filled := filled - (cell is not None)):
                break
        if any(cells):
            yield line, cells


def _check_size(count: int, name: str) -> None:
    if count > MAX_BYTES:
        raise CxrflowError(f"{name} is over the limit of {MAX_BYTES // 2**20} MiB for a table")


def _check_rows(count: int, most: int, name: str) -> None:
    if count > most:
        raise CxrflowError(f"{name} is over the limit of {most:,} rows: keep only the rows of these images")
