"""The COVID-19 Radiography Database, with or without the `images` level inside each class."""

import re

from cxrflow.data.sources.entry import Entry, Folder, Reading
from cxrflow.data.sources.folders import class_paths
from cxrflow.recipes.labels import canonical

# The publisher compiled each class from other collections. The audit has to know that.
ORIGINS = {"covid-19": "COVID-19 collections", "normal": "RSNA and Kermany", "lung-opacity": "RSNA", "viral": "Kermany"}
_NUMBERED = re.compile(r"(.{1,30}?) ?(?:-\d+|\(\d+\))\.png", re.IGNORECASE)


def read(folder: Folder) -> Reading | None:
    labels = {file: canonical(parts[0]) for file, parts in class_paths(folder).items()}
    named_after_class = sum(
        canonical(name[1]) == label
        for file, label in labels.items()
        if (name := _NUMBERED.fullmatch(file.rpartition("/")[2]))
    )
    classes = set(labels.values())
    # A user's own `covid` and `normal` folders can look the same, so ask for a sign of the publisher.
    published = {"viral", "covid-19"} <= classes or any("radiography" in file.casefold() for file in labels)
    if not published or not classes <= ORIGINS.keys() or 2 * named_after_class <= len(labels):
        return None
    entries = [
        Entry(file, (label,), site=ORIGINS[label], republished=label == "covid-19") for file, label in labels.items()
    ]
    return Reading("radiography", entries, public=True)
