"""The RSNA Pneumonia Detection Challenge: NIH's images, read again. Its tables have a row for each box."""

from dataclasses import replace

from cxrflow.data.sources.entry import Folder, Reading
from cxrflow.data.sources.joining import join
from cxrflow.data.sources.spreadsheet import Table
from cxrflow.recipes.labels import NORMAL, canonical

_CLASSES = {NORMAL: NORMAL, "lung-opacity": "lung-opacity", "no-lung-opacity-/-not-normal": "other-abnormality"}
_TARGETS = {"1": "lung-opacity", "0": "no-lung-opacity"}  # This table does not tell the normal from the others.
_COLUMNS = {"file": ["patientid"], "class": ["class"], "target": ["target"], "box": ["width"]}


def read(folder: Folder) -> Reading | None:
    classes = _labelled(folder, "class", _CLASSES, {"file", "class"})
    targets = _labelled(folder, "target", _TARGETS, {"file", "target", "box"})
    if not targets and not any(row["label"] == "other-abnormality" for table in classes for row in table.rows):
        return None
    entries = list(dict.fromkeys(join(folder, classes or targets)))
    # `patientId`, in the tables and in the tags, names an image. The same person may come again under another.
    return Reading("rsna", entries, {table.name for table in (*classes, *targets)}, public=True, has_patient_tags=False)


def _labelled(folder: Folder, column: str, labels: dict[str, str], needed: set[str]) -> list[Table]:
    """The tables whose `column` holds these labels and no other."""
    tables = [table for sheet in folder.sheets if (table := sheet.table(_COLUMNS, needed.issubset))]
    return [
        replace(table, rows=[row | {"label": labels[canonical(row[column])]} for row in table.rows])
        for table in tables
        if table.rows and all(canonical(row[column]) in labels for row in table.rows)
    ]
