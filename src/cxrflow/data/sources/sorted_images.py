"""Images in class folders, beside tables whose labels are only a guess: lists of checksums, folds, notes or wards."""

from dataclasses import replace

from cxrflow.data.sources import folders
from cxrflow.data.sources.entry import Folder
from cxrflow.data.sources.findings import findings_in, is_finding
from cxrflow.data.sources.joining import Joined
from cxrflow.data.sources.table import Table


def weighed_against_folders(folder: Folder, tables: list[Joined]) -> list[Joined]:
    """The tables keep their labels if those sound like labels and, beside well-known classes, cover most images."""
    labelled = [joined for joined in tables if joined.table.is_labelled]
    if not labelled or not all(joined.table.guessed for joined in labelled) or not (reading := folders.read(folder)):
        return tables
    classes = {entry.file: entry.findings for entry in reading.entries}
    if len(names := {name for findings in classes.values() for name in findings}) < 2:
        return tables
    is_sorted = folders.has_known_classes(folder)
    listed = {file for joined in labelled for files in joined.files for file in files}
    # Until the images are decoded, nobody knows how many a table of studies covers.
    covers = 2 * len(listed) > len(classes) or not all(_lists_files(joined.table) for joined in labelled)
    sounds_right = any(name in names or is_finding(name) for joined in labelled for name in _labels(joined.table))
    if sounds_right and (covers or not is_sorted):
        return tables
    return [_unlabelled(each, classes if is_sorted else None) if each.table.is_labelled else each for each in tables]


def _lists_files(table: Table) -> bool:
    return "file" in table.columns and not table.findings


def _labels(table: Table) -> set[str]:
    cells = () if table.findings else set(table.cells_at(table.columns["label"]))
    return {*table.findings, *(name for cell in cells for name in findings_in(cell))}


def _unlabelled(joined: Joined, classes: dict[str, tuple[str, ...]] | None) -> Joined:
    """A column that only repeats the folders, as `normal/a.png 0` does, is understood. Any other is left unused."""
    table = joined.table.unlabelled()
    if classes and _lists_files(joined.table):
        at = joined.table.columns["label"]
        pairs = {(classes.get(file), cells[at]) for _, cells, files in joined for file in files}
        if len(pairs) == len(dict(pairs)):
            table = replace(table, columns={**table.columns, "folder": at})
    return replace(joined, table=table)
