"""A team's own table, joined to its images by file, study UID or accession number."""

from cxrflow.data.sources import dates, folders
from cxrflow.data.sources.entry import Folder, Reading
from cxrflow.data.sources.joining import KEYS, completed, join
from cxrflow.errors import CxrflowError

COLUMNS = {
    "file": ["file", "filename", "filepath", "path", "image", "imagename", "imagefile", "imagepath"],
    "study": ["studyuid", "studyinstanceuid"],
    "accession": ["accession", "accessionnumber", "accessionno", "accessionnr"],
    "label": ["label", "labels", "finding", "findings", "class", "diagnosis"],
    "patient": ["patient", "patientid", "patientno", "patientnumber", "subject", "subjectid", "mrn"],
    "view": ["view", "viewposition", "projection"],
    "modality": ["modality"],
    "age": ["age", "patientage", "ageyears"],
    "sex": ["sex", "gender", "patientsex", "patientgender"],
    "site": ["site", "hospital", "institution", "centre", "center"],
    "split": ["split", "datasplit", "datasetsplit", "traintest", "traintestsplit"],
    "subset": ["set", "subset", "partition"],
    **{heading: [heading] for heading in dates.HEADINGS},
}


def read(folder: Folder) -> Reading | None:
    tables = [table for sheet in folder.sheets if (table := sheet.table(COLUMNS, _enough))]
    if labelled := [table for table in tables if "label" in table.fields]:
        others = join(folder, [table for table in tables if "label" not in table.fields])
        return Reading("label table", completed(join(folder, labelled), others), {table.name for table in tables})
    for sheet in folder.sheets:
        if sheet.table(COLUMNS, lambda fields: not fields.isdisjoint(KEYS[1:]) and "file" not in fields):
            raise no_label_column(sheet.name)  # The folders of such an export are patients, not classes.
    # A table of patients, splits, sites or dates beside class folders.
    tables = [table for table in tables if "file" in table.fields]
    if not tables or not (by_folder := folders.read(folder)):
        return None
    entries = completed(by_folder.entries, join(folder, tables))
    return Reading(by_folder.layout, entries, {table.name for table in tables})


def no_label_column(name: str) -> CxrflowError:
    return CxrflowError(f"{name} has no header with a 'label' column and one of 'file', 'accession' and 'study uid'")


def _enough(fields: set[str]) -> bool:
    return not fields.isdisjoint(KEYS) and not fields.isdisjoint({"label", "patient", "split", "site", *dates.HEADINGS})
