"""What a DICOM header says of the patient and the examination."""

import re
from datetime import date

from pydicom import Dataset, uid

from cxrflow.imaging.dicom.elements import first_item, text
from cxrflow.imaging.radiograph import Tags
from cxrflow.imaging.views import is_frontal, names_only_lateral, view_name

# PS3.16 CID 4010, by SNOMED's present and former codes. A code's meaning may be in any language, or missing.
_VIEW_CODES = {
    **dict.fromkeys(("272479007", "R-40888", "R-10214"), "PA"),
    **dict.fromkeys(("399348003", "R-10206"), "AP"),
    **dict.fromkeys(("399067008", "R-102CD", "399173006", "R-10236", "399198007", "R-10232"), "lateral"),
    **dict.fromkeys(("399135007", "R-10220", "399356000", "R-40985", "399182000", "R-102C1"), "oblique"),
    **dict.fromkeys(("399006002", "R-10212", "399038007", "R-10210"), "oblique"),
}
_DATES = ("StudyDate", "SeriesDate", "AcquisitionDate", "ContentDate")
_PLACEHOLDER = date(1901, 1, 1)  # Anonymisers write this day or an earlier one.


def read_tags(dataset: Dataset) -> Tags:
    day = next(filter(None, (text(dataset, keyword) for keyword in _DATES)), None)
    return Tags(
        patient=text(dataset, "PatientID"),
        view=_view(dataset),
        age=_age(text(dataset, "PatientAge"), _day(text(dataset, "PatientBirthDate")), _day(day)),
        sex=text(dataset, "PatientSex"),
        modality=text(dataset, "Modality"),
        body_part=text(dataset, "BodyPartExamined") or _meaning(dataset, "AnatomicRegionSequence"),
        intent=_intent(dataset),
        accession=text(dataset, "AccessionNumber"),
        study=text(dataset, "StudyInstanceUID"),
        institution=text(dataset, "InstitutionName"),
        date=day,
    )


def _meaning(dataset: Dataset, keyword: str) -> str | None:
    return text(first_item(dataset, keyword), "CodeMeaning") if keyword in dataset else None


def _view(dataset: Dataset) -> str | None:
    """Of two tags that name the view, one that is not frontal wins. Hints count only where both are silent."""
    position, coded = text(dataset, "ViewPosition"), _meaning(dataset, "ViewCodeSequence")
    if "ViewCodeSequence" in dataset:
        coded = _VIEW_CODES.get(text(first_item(dataset, "ViewCodeSequence"), "CodeValue") or "", coded)
    if named := [view for view in (position, coded) if view_name(view)]:
        return min(named, key=is_frontal)
    # In a frontal view, neither the rows nor the columns run towards the patient's front or back.
    directions = {axis.strip()[:1] for axis in (text(dataset, "PatientOrientation") or "").split("\\")}
    sideways = directions & {"A", "P"} and directions & {"H", "F"}
    return "lateral" if sideways or names_only_lateral(text(dataset, "SeriesDescription")) else position


def _intent(dataset: Dataset) -> str | None:
    kind = uid.UID_dictionary.get(text(dataset, "SOPClassUID") or "", ("",))[0]
    return "FOR PROCESSING" if kind.endswith("For Processing") else text(dataset, "PresentationIntentType")


def _day(value: str | None) -> date | None:
    try:
        day = date.fromisoformat(re.sub(r"\D", "", value or "")[:8])
    except ValueError:
        return None
    return day if day > _PLACEHOLDER else None


def _age(stated: str | None, born: date | None, examined: date | None) -> str | None:
    """As the header would state it. `000Y` is often written for an age that is not known."""
    if re.search("[1-9]", stated or "") or not born or not examined or born > examined:
        return stated
    if born == examined and (born.month, born.day) == (1, 1):  # Both were replaced.
        return stated
    days = (examined - born).days
    years = examined.year - born.year - ((examined.month, examined.day) < (born.month, born.day))
    return f"{years:03}Y" if years >= 2 else f"{days:03}D"
