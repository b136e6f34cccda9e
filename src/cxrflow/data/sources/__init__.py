"""One reader for each layout. A reader makes entries and nothing more."""

from dataclasses import replace

from cxrflow.data.sources import folders, kermany, label_table, names, publishers, radiography
from cxrflow.data.sources.entry import Folder, Reading
from cxrflow.data.sources.files import SourceFiles
from cxrflow.data.sources.headings import DETAILS
from cxrflow.data.sources.labelling import completed, entries_of
from cxrflow.errors import CxrflowError

# Of a folder that no table labels, from the most particular layout to the most general.
READERS = (kermany.read, radiography.read, folders.read, names.read)


def read_source(source: SourceFiles, origin: str, strict: bool = True) -> list[Reading]:
    """Every export, by its tables and file names alone, to refuse what cannot be read."""
    try:
        exports = [source.folder(prefix) for prefix in source.parts]
        if source.typed:
            label_table.require_headings(exports, source.typed.columns)
        return [read_folder(folder, strict) for folder in exports]
    except CxrflowError as error:
        raise CxrflowError(f"{origin}: {error}") from error


def read_folder(folder: Folder, strict: bool = True) -> Reading:
    """A table that may hold labels, and cannot be read, is an error. Unless `strict`, other labels may do."""
    if reading := publishers.read(folder):
        return reading
    tables, others = label_table.read_tables(folder)
    useful = [each for each in tables if each.table.is_labelled or not each.table.columns.keys().isdisjoint(DETAILS)]
    listed = {joined.table.name for joined in useful}
    unread = label_table.unread(folder, tables, others) or _in_another_format(folder, bool(useful))
    if any(joined.table.is_labelled for joined in tables):
        reading = Reading("label table", entries_of(folder, useful), listed)
    elif reading := next(filter(None, (read(folder) for read in READERS)), None):
        reading = replace(reading, entries=completed(folder, reading.entries, useful), tables=listed)
    if not reading or (unread and strict):
        raise CxrflowError(
            unread or "no labels found: put the images in a folder for each class, or add a CSV table of file and label"
        )
    return replace(reading, unread=unread)


def _in_another_format(folder: Folder, has_table: bool) -> str | None:
    endings = ".xls", ".ods", ".numbers", ".parquet", ".coco.json"
    files = [file for file in folder.files if file.lower().endswith(endings) and not folder.amendments.skips(file)]
    if not files or has_table or folders.has_known_classes(folder):
        return None
    return f"{files[0]} cannot be read: save it as CSV or XLSX, or pass over it with --skip-table"
