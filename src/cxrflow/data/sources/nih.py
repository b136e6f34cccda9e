"""NIH ChestX-ray14, with its images in one folder or in `images_001/images` and so on."""

from cxrflow.data.sources.entry import Folder, Reading
from cxrflow.data.sources.joining import read_public

COLUMNS = {
    "mark": ["followup"],
    "file": ["imageindex"],
    "label": ["findinglabels"],
    "patient": ["patientid"],
    "age": ["patientage"],
    "sex": ["patientgender", "patientsex"],
    "view": ["viewposition"],
}


def read(folder: Folder) -> Reading | None:
    return read_public("nih", folder, COLUMNS)
