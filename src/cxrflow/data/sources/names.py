"""What images' own names say."""

import posixpath
import re

from cxrflow.data.sources.entry import Entry, Folder, Reading
from cxrflow.data.sources.folders import MAX_CLASSES
from cxrflow.data.sources.table import Table
from cxrflow.imaging.folders import may_be_image
from cxrflow.recipes.labels import WELL_KNOWN, canonical

_AUGMENTED = re.compile(r"([^/]+)\.rf\.[0-9a-f]{32}\.\w+$")  # Roboflow's copies of one image.
_ENDING = re.compile(r"(_[a-z]+\.rf\.\w+)?\.\w+$")
_WORDS = re.compile(r"(?:covid[ _-]?19(?!\d)|[^\W\d_]|[ _-](?=[^\W\d_]))+", re.IGNORECASE)


def table_of_paths(folder: Folder, pattern: str) -> Table:
    """A column for each named group of the pattern."""
    compiled = re.compile(pattern, re.IGNORECASE)
    found = filter(None, map(compiled.search, filter(may_be_image, folder.files)))
    rows = [(line, [match.string, *match.groupdict().values()]) for line, match in enumerate(found, 1)]
    return Table.of("", ["file", *compiled.groupindex], rows)


def original_of(file: str) -> str | None:
    found = _AUGMENTED.search(file)
    return found[1] if found else None


def read(folder: Folder) -> Reading | None:
    """`covid_12.png` and `p7-normal.png`: the first or the last words, if one of them is a well-known label."""
    files = filter(may_be_image, folder.files)
    words = {file: _WORDS.findall(_ENDING.sub("", posixpath.basename(file))) for file in files}
    for at in 0, -1:
        labels = {file: canonical(found[at].strip(" _-")) for file, found in words.items() if found}
        if 1 < len(classes := set(labels.values())) <= MAX_CLASSES and classes & WELL_KNOWN:
            return Reading("labels in names", [Entry(file, (label,)) for file, label in labels.items()])
    return None
