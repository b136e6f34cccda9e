"""One reader for each layout. A reader makes entries and nothing more."""

from cxrflow.data.sources import actualmed, cohen, folders, kermany, label_table, nih, radiography
from cxrflow.data.sources.entry import Folder, Reading
from cxrflow.errors import CxrflowError

# From the most particular layout to the most general.
READERS = (cohen.read, actualmed.read, nih.read, label_table.read, kermany.read, radiography.read, folders.read)


def read_folder(folder: Folder) -> Reading:
    for read in READERS:
        if reading := read(folder):
            return reading
    if old := [file for file in folder.files if file.lower().endswith((".xls", ".ods", ".numbers"))]:
        raise CxrflowError(f"{old[0]} cannot be read: save it as CSV or XLSX")
    if folder.sheets:
        raise CxrflowError(
            f"{folder.sheets[0].name} has no header with a 'label' column and one of 'file', 'accession' "
            "and 'study uid'"
        )
    raise CxrflowError("no labels found: put the images in a folder for each class, or add a table of file and label")
