"""One reader for each layout. A reader makes entries and nothing more."""

from cxrflow.data.sources import actualmed, cohen, folders, kermany, label_table, nih, radiography, rsna
from cxrflow.data.sources.entry import Folder, Reading
from cxrflow.errors import CxrflowError

# From the most particular layout to the most general.
READERS = (
    cohen.read,
    actualmed.read,
    nih.read,
    rsna.read,
    label_table.read,
    kermany.read,
    radiography.read,
    folders.read,
)


def read_folder(folder: Folder) -> Reading:
    for read in READERS:
        if reading := read(folder):
            return reading
    if old := [file for file in folder.files if file.lower().endswith((".xls", ".ods", ".numbers"))]:
        raise CxrflowError(f"{old[0]} cannot be read: save it as CSV or XLSX")
    if folder.sheets:
        raise label_table.no_label_column(folder.sheets[0].name)
    raise CxrflowError("no labels found: put the images in a folder for each class, or add a table of file and label")
