"""The children's X-rays of Kermany, Zhang and Goldbaum. The file name holds the patient and the subtype."""

import re

from cxrflow.data.sources.entry import Entry, Folder, Reading
from cxrflow.data.sources.findings import findings_in
from cxrflow.data.sources.folders import class_paths
from cxrflow.recipes.labels import NORMAL, canonical

# `personN` can have bacterial and viral files. That may be one child, so it is kept as one.
_NAMES = (
    re.compile(r"(?P<patient>person\d+)_(?P<subtype>bacteria|virus)_\d+", re.IGNORECASE),
    re.compile(r"(?P<patient>(NORMAL2-)?IM-\d{4})-\d{4}", re.IGNORECASE),
    re.compile(r"(?P<patient>((?P<subtype>BACTERIA|VIRUS)|NORMAL)-\d+)-\d{4}", re.IGNORECASE),
)
_SIGN = re.compile(r"/(person\d+_(bacteria|virus)_|(BACTERIA|VIRUS)-\d+-\d{4}|NORMAL2-IM-)")
AGE = "3"  # The publisher gives no ages, only that all the children were 1 to 5.


def read(folder: Folder) -> Reading | None:
    classes = {file: canonical(parts[0]) for file, parts in class_paths(folder).items()}
    if not classes or not set(classes.values()) <= {NORMAL, "pneumonia"}:
        return None
    # Some DICOM viewers also export `IM-0001-0001`, so that name alone proves nothing.
    if not any(_SIGN.search(file) for file in classes):
        return None
    entries = []
    for file, label in classes.items():
        matches = (pattern.match(file.rpartition("/")[2]) for pattern in _NAMES)
        name = next((match.groupdict() for match in matches if match), {})
        subtype = name.get("subtype") if label != NORMAL else None
        entries.append(Entry(file, findings_in(subtype or label), patient=name.get("patient"), age=AGE))
    if 2 * sum(entry.patient is not None for entry in entries) <= len(entries):
        return None
    return Reading("kermany", entries, public=True)
