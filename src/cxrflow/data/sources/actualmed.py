"""The Actualmed COVID-19 Chest X-ray Dataset Initiative, whose table is modelled on Cohen's."""

from cxrflow.data.sources import cohen
from cxrflow.data.sources.entry import Folder, Reading
from cxrflow.data.sources.joining import read_public


def read(folder: Folder) -> Reading | None:
    return read_public("actualmed", folder, {**cohen.COLUMNS, "file": ["imagename"]})
