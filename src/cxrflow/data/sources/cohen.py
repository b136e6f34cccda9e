"""The COVID-19 Image Data Collection of Cohen, Morrison and Dao."""

from dataclasses import replace

from cxrflow.data.sources.entry import Folder, Reading, findings_in
from cxrflow.data.sources.joining import read_public

COLUMNS = {
    "mark": ["offset"],
    "file": ["filename"],
    "label": ["finding"],
    "patient": ["patientid"],
    "site": ["location"],
    **{name: [name] for name in ("view", "modality", "age", "sex", "date")},
}


def read(folder: Folder) -> Reading | None:
    reading = read_public("cohen", folder, COLUMNS, _findings)
    return reading and replace(reading, entries=[replace(entry, republished=True) for entry in reading.entries])


def _findings(text: str) -> tuple[str, ...]:
    """Early releases write `COVID-19` or `COVID-19, ARDS`; later ones, `Pneumonia/Viral/COVID-19`."""
    return findings_in(text.split(",")[0].split("/")[-1])
