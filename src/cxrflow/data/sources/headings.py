"""What a table's columns hold, going by their headings."""

import re
from collections.abc import Mapping, Sequence

from cxrflow.errors import CxrflowError

KEYS = ("file", "study", "accession")  # These tell which images a row is about.
DETAILS = ("patient", "view", "modality", "age", "sex", "site", "split", "date")
FINDING = "finding"  # Unlike the other fields, it may have many columns.
NAMEABLE = (*KEYS, "label", FINDING, *DETAILS)

# Two of these for one field are an ambiguity.
USUAL = {
    "file": "file filename filepath path image imagename imagefile imagepath",
    "study": "studyuid studyinstanceuid",
    "accession": "accession accessionnumber accessionno accessionnr",
    "label": "label labels finding findings class diagnosis",
    "patient": "patient patientid patientno patientnumber subject subjectid mrn",
    "view": "view viewposition projection",
    "modality": "modality",
    "age": "age patientage ageyears",
    "sex": "sex gender patientsex patientgender",
    "site": "site hospital institution centre center",
    "split": "split datasplit datasetsplit traintest traintestsplit",
    "subset": "set subset partition",
}
# These count where a table has none of those, and the first that it has is taken.
OTHERWISE = {
    "file": "imageid imageindex dicomid sopinstanceuid xrayimagename imgname imgpath img filenames images id",
    "study": "studyid",
    "label": "classname findinglabels findinglabel classes category target",
    "view": "appa viewpositiondicom",
    "plane": "frontallateral",
    "sex": "patientsexdicom",
    "subset": "datasettype",
    "date": "studydate dateofstudy examdate examinationdate acquisitiondate imagedate xraydate studydatetime "
    "studydatedicom date",
    "box": "xmin x1 bboxx bbox boxes x",
}
# Of no use, and never a label.
_IDLE = re.compile(
    r"|unnamed\d*|index|k?fold|format|size|url|width|height|rows|columns|[wh]|[xy](min|max|[12])?|classid|radid"
    r"|predictionstring|unlabell?ed|notes?|comments?|licen[cs]e|md5|sha256"
)
_ID = re.compile(r"(?!.*(covid|fluid|[cnr]oid)$).*(id|no|nr|number|key)|case|exam")

Naming = Mapping[str, str]  # From a plain heading to its field. Of two for one field, the first counts.


def plain(heading: str) -> str:
    """`Age (years)` is `age`; `Patient_ID` is `patientid`."""
    return re.sub(r"\([^()]*\)|[\W_]", "", heading[:100].casefold())


def is_idle(heading: str) -> bool:
    return bool(_IDLE.fullmatch(plain(heading)))


def is_id(heading: str) -> bool:
    """Whether another table with this heading is about the same thing."""
    return bool(_ID.fullmatch(plain(heading))) and not is_idle(heading)


def is_certain(field: str, heading: str, named: Naming) -> bool:
    return plain(heading) in named or plain(heading) in USUAL[field].split()


def fields_of(header: Sequence[str], named: Naming) -> dict[str, list[int]]:
    """The columns that could hold each field."""
    places: dict[str, list[int]] = {}
    for at, heading in enumerate(header):
        places.setdefault(plain(heading), []).append(at)
    fields: dict[str, list[int]] = {}
    for heading, field in named.items():
        if heading in places and (field == FINDING or field not in fields):
            fields.setdefault(field, []).extend(places.pop(heading))
    for field, headings in USUAL.items():
        if field not in fields and (found := sorted(at for name in headings.split() for at in places.get(name, ()))):
            fields[field] = found
    keyed = not fields.keys().isdisjoint(KEYS)  # Beside a real key, an `id` may be anything.
    for field, headings in OTHERWISE.items():
        names = (name for name in headings.split() if name in places and not (name == "id" and keyed))
        if field not in fields and (name := next(names, None)):
            fields[field] = places[name][:1]
    if FINDING in fields and "label" not in named.values():
        fields.pop("label", None)
    return fields


def one_each(fields: Mapping[str, list[int]], header: Sequence[str], table: str) -> dict[str, int]:
    for field, (first, *others) in fields.items():
        if others and field != FINDING:
            raise CxrflowError(
                f"{table}: the columns '{header[first]}' and '{header[others[0]]}' could both be the {field}: "
                f"rename one, or choose with --column {field}=HEADING"
            )
    return {field: places[0] for field, places in fields.items() if field != FINDING}
