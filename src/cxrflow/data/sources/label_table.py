"""Any folder's tables: which of them label its images, and whether one that cannot be read might."""

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches

from cxrflow.data.sources.entry import Folder
from cxrflow.data.sources.findings import YES, is_finding, mark_in
from cxrflow.data.sources.folders import has_known_classes
from cxrflow.data.sources.headings import DETAILS, NAMEABLE, USUAL, is_id, plain
from cxrflow.data.sources.joining import Joined, join
from cxrflow.data.sources.sorted_images import weighed_against_folders
from cxrflow.data.sources.spreadsheet import MAX_COLUMNS, Row, Sheet
from cxrflow.data.sources.table import Table, heads, read_table
from cxrflow.errors import CxrflowError
from cxrflow.recipes.labels import canonical

# A contest's example has made-up labels.
_NO_TABLE = re.compile("^readme|^licen[cs]e|sample.?submission", re.IGNORECASE)
_PRESENT = ("present", "ispresent", "presence", "value")


def read_tables(folder: Folder) -> tuple[list[Joined], list[Sheet]]:
    """Those that are understood, and the sheets that are no table of images."""
    tables, others = [], []
    for sheet in folder.sheets:
        if _NO_TABLE.search(sheet.stem):
            continue
        if table := read_table(sheet, folder):
            tables.append(pivoted(table))
        else:
            others.append(sheet)
    sorted_by_class = bool(tables) and has_known_classes(folder)
    if not any(each.is_labelled and each.is_keyed and each.has_header and "box" not in each.columns for each in tables):
        tables = [table if table.is_labelled else with_findings(table, sorted_by_class) for table in tables]
    # A patient's diagnosis need not show in each of their images.
    if sorted_by_class or any(table.is_labelled and not _is_of_patients(table) for table in tables):
        tables = [table.unlabelled() if _is_of_patients(table) else table for table in tables]
    return weighed_against_folders(folder, join(folder, tables)), others


def pivoted(table: Table) -> Table:
    """Rows such as `a.png,edema,0`, under `file,finding,present`, become a column for each finding."""
    mark = next((at for at, heading in table.unused.items() if plain(heading) in _PRESENT), None)
    if mark is None or "label" not in table.columns or not any(map(mark_in, table.cells_at(mark))):
        return table
    label, rest = table.columns["label"], table.without("label")
    if len(names := sorted(set(map(canonical, table.cells_at(label))) - {""})) > MAX_COLUMNS:
        return table
    findings = {name: at for at, name in enumerate(names, len(table.header))}
    rows: dict[tuple[str, ...], Row] = {}
    for line, cells in table.rows:
        about = tuple(cells[at] for at in (*rest.columns.values(), *rest.ids.values()))
        _, wide = rows.setdefault(about, (line, cells + [""] * len(names)))
        if (at := findings.get(canonical(cells[label]))) and mark_in(wide[at]) != YES:
            wide[at] = cells[mark]
    return replace(rest, header=[*table.header, *names], rows=list(rows.values()), findings=findings)


def with_findings(table: Table, sorted_by_class: bool) -> Table:
    """Columns of 1 and 0 may also be `smoker` or `portable`, or a misspelled `label`."""
    marks = table.columns_of_marks()
    if any(map(is_finding, marks)) or (len(marks) > 1 and not sorted_by_class and not _misspelled(table)):
        return replace(table, findings=marks, guessed=True)
    return table


def _is_of_patients(table: Table) -> bool:
    return not table.is_keyed and table.ids.keys() == {"patient"}


def _misspelled(table: Table) -> str | None:
    names = table.unused.values()
    return next((name for name in names if get_close_matches(plain(name), USUAL["label"].split(), 1, 0.75)), None)


def unread(folder: Folder, tables: Sequence[Joined], others: Sequence[Sheet]) -> str | None:
    """The message for the first table that may hold labels which were not taken."""
    labelling = [joined for joined in tables if joined.table.is_labelled]
    labelled = {file for joined in labelling for files in joined.files for file in files}
    harmless = {plain(name) for joined in labelling for name in joined.table.unused.values()}
    sorted_by_class = not labelling and has_known_classes(folder)
    for joined in (joined for joined in tables if not joined.table.is_labelled):
        table, files = joined.table, {file for files in joined.files for file in files}
        unknown = [name for name in table.unused.values() if plain(name) not in harmless and not is_id(name)]
        if labelling:
            doubt = bool(files - labelled) or bool(_misspelled(table) and not files and table.is_keyed)
            doubt &= bool(_misspelled(table)) or table.columns.keys().isdisjoint(DETAILS)
        else:
            of_use = not table.columns.keys().isdisjoint(DETAILS) or not (files or table.is_keyed)
            doubt = bool(_misspelled(table)) or not (sorted_by_class and of_use)
        if unknown and doubt:
            return _or_skip(_message(table.name, table.header, {"label": _misspelled(table) or unknown[0]}), table.name)
    for sheet in others if not labelling and not sorted_by_class else ():
        if not sheet.may_be_prose and len(_likely_header(sheet)) > 1:
            return _or_skip(no_label_column(sheet, None), sheet.name)
    return None


def require_headings(folders: Sequence[Folder], named: Iterable[str]) -> None:
    """A heading that is mistyped would otherwise change nothing. Without a header, columns go by their numbers."""
    if wanted := {name for name in named if not name.isdigit()}:
        sheets = [sheet for folder in folders for sheet in folder.sheets]
        wanted -= {plain(cell) for sheet in sheets for head, _ in heads(sheet) for _, cells in head for cell in cells}
        if wanted:
            found = "; ".join(f"{sheet.name} has {_listed(_likely_header(sheet))}" for sheet in sheets[:3])
            raise CxrflowError(f"no table has the heading '{min(wanted)}' ({found or 'there is no table'})")


def _likely_header(sheet: Sheet) -> list[str]:
    return max((cells for head, _ in heads(sheet) for _, cells in head[:5]), key=len, default=[])


def _listed(header: Sequence[str]) -> str:
    return ", ".join(f"'{heading[:40]}'" for heading in header[:30]) + ", ..." * (len(header) > 30)


def no_label_column(sheet: Sheet, table: Table | None) -> str:
    if table and table.is_keyed:
        return _message(table.name, table.header, {"label": _misspelled(table) or "HEADING"})
    return _message(sheet.name, _likely_header(sheet), {"file": "HEADING", "label": "HEADING"})


def _message(name: str, header: Sequence[str], wanted: Mapping[str, str]) -> str:
    options = " ".join(f"--column {shlex.quote(f'{field}={heading[:100]}')}" for field, heading in wanted.items())
    return (
        f"{name} has no column that is known as the {' or the '.join(wanted)}; its headings are {_listed(header)}: "
        f"name the column, as in {options} (the fields are {', '.join(NAMEABLE)})"
    )


def _or_skip(message: str, name: str) -> str:
    return f"{message}, or pass over the table with --skip-table {shlex.quote(name)}"
