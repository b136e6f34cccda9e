"""The public sets whose tables or file names need a word of explanation. The others read as any table does."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain

from cxrflow.data.sources.entry import Folder, Reading
from cxrflow.data.sources.findings import findings_in
from cxrflow.data.sources.folders import has_known_classes
from cxrflow.data.sources.headings import is_certain, plain
from cxrflow.data.sources.joining import join
from cxrflow.data.sources.labelling import entries_of
from cxrflow.data.sources.names import table_of_paths
from cxrflow.data.sources.table import Table, heads, read_table, under
from cxrflow.imaging.folders import may_be_image
from cxrflow.recipes.labels import NORMAL


@dataclass(frozen=True)
class Publisher:
    """A kind of table is its plain headings, after a pattern for its file's name if those are not enough."""

    labels: tuple[str, ...] = ()  # The first kind that is there gives the labels.
    details: tuple[str, ...] = ()
    columns: Mapping[str, str] = field(default_factory=dict)  # The headings that the general reader would not know.
    path: str = ""  # What an image's path says, as named groups.
    words: Mapping[str, str] = field(default_factory=dict)  # The set's own labels, and ours for them.
    aside: str = "^$"  # The part of a label that does not count.
    republished: bool = False
    has_patient_tags: bool = True


_CHEXPERT, _MIMIC = "path frontallateral nofinding", "subjectid studyid nofinding"
_COHEN = Publisher(
    ("offset filename finding patientid",),
    columns={"location": "site"},
    aside=r"^[^,]*/|,.*",  # Of `COVID-19, ARDS`, or of `Pneumonia/Viral/COVID-19`.
    republished=True,
)
PUBLISHERS = {
    "cohen": _COHEN,
    "actualmed": Publisher(("offset imagename finding patientid",), columns=_COHEN.columns),
    "nih": Publisher(("followup imageindex findinglabels patientid",)),
    "rsna": Publisher(
        ("class_info: patientid class", "patientid target width"),
        columns={"patientid": "file"},  # In the tags too, it names an image. The same person may come again.
        words={"no-lung-opacity-/-not-normal": "other-abnormality", "1": "lung-opacity", "0": "no-lung-opacity"},
        has_patient_tags=False,
    ),
    "chexpert": Publisher((f"^(train|valid|test)$: {_CHEXPERT}", _CHEXPERT), path=r"patient(?P<patient>\d+)/study"),
    "mimic": Publisher(
        (f"chexpert: {_MIMIC}", f"negbio: {_MIMIC}", _MIMIC),
        details=("dicomid subjectid studyid",),
        path=r"p(?P<patient>\d{8})/s(?P<study>\d{8})/",
    ),
    "padchest": Publisher(("imageid imagedir patientid labels projection",), words={"exclude": "", "unchanged": ""}),
    "openi": Publisher(
        ("uid mesh problems",),
        details=("uid filename projection",),
        columns={"uid": "study", "problems": "label", "image": "procedure"},
    ),
    "nlm": Publisher(  # Shenzhen and Montgomery.
        path=r"(?P<patient>(?P<site>CHN|MCU)CXR_\d+)_(?P<label>[01])\.\w+$", words={"0": NORMAL, "1": "tuberculosis"}
    ),
}


def read(folder: Folder) -> Reading | None:
    for layout, publisher in PUBLISHERS.items():
        tables = next(filter(None, (_tables(folder, publisher, kind) for kind in publisher.labels)), [])
        if publisher.labels and not tables:
            continue
        paths = [table_of_paths(folder, publisher.path)] if publisher.path else []
        if not publisher.labels and not _is_named_so(folder, paths[0]):
            continue
        tables = [each if each.is_labelled else replace(each, findings=each.columns_of_marks()) for each in tables]
        tables += chain.from_iterable(_tables(folder, publisher, kind) for kind in publisher.details)
        entries = entries_of(folder, join(folder, [*paths, *tables]), partial(_labels, publisher))
        entries = [replace(entry, republished=True) for entry in entries] if publisher.republished else entries
        shipped = {sheet.name for sheet in folder.sheets if not sheet.may_be_prose} | {table.name for table in tables}
        return Reading(layout, entries, shipped, True, publisher.has_patient_tags)
    return None


def _is_named_so(folder: Folder, paths: Table) -> bool:
    """Someone who has sorted the images, or labelled them in a table, means those."""
    if 2 * len(paths.rows) <= sum(map(may_be_image, folder.files)):
        return False
    tables = (read_table(sheet, folder) for sheet in folder.sheets if not sheet.may_be_prose)
    return not (has_known_classes(folder) or folder.amendments.columns or any(map(_is_own, filter(None, tables))))


def _is_own(table: Table) -> bool:
    columns = table.columns
    return all(name in columns and is_certain(name, table.header[columns[name]], {}) for name in ("file", "label"))


def _tables(folder: Folder, publisher: Publisher, kind: str) -> list[Table]:
    name, _, marks = kind.rpartition(":")
    named, tables = {**publisher.columns, **folder.amendments.columns}, []
    for sheet in (sheet for sheet in folder.sheets if re.search(name, sheet.stem, re.IGNORECASE)):
        headers = (
            (header, chain(head[at + 1 :], rest))
            for head, rest in heads(sheet)
            for at, (_, header) in enumerate(head)
            if set(marks.split()) <= set(map(plain, header))
        )
        if found := next(headers, None):
            tables.append(under(sheet, *found, named))
    return tables


def _labels(publisher: Publisher, text: str) -> tuple[str, ...]:
    names = (publisher.words.get(name, name) for name in findings_in(re.sub(publisher.aside, "", text)))
    return tuple(sorted(set(filter(None, names))))
