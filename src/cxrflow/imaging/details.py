"""One spelling for what a DICOM tag or a table's cell says of a patient: their id, age, sex and site."""

import hmac
import re
import unicodedata

from cxrflow.recipes.labels import NO_LABEL

_NO_PATIENT = NO_LABEL | {"na", "none", "anon", "anonymous", "anonymized", "anonymised"}
_AGE = re.compile(r"(\d{1,3}(?:[.,]\d+)?)\s*([ymwd]?)[a-z. ]*")
_YEARS = {"": 1, "y": 1, "m": 1 / 12, "w": 1 / 52, "d": 1 / 365}
_SEXES = {"m": "M", "male": "M", "man": "M", "f": "F", "female": "F", "w": "F", "woman": "F"}


def identifier(text: str | None) -> str | None:
    """The same id, whether or not a spreadsheet has taken it for a number."""
    spelled = unicodedata.normalize("NFKC", text or "").strip().casefold()
    if re.fullmatch(r"[1-9]\d{0,2}([ ,.'])\d{3}(\1\d{3})*", spelled):
        return re.sub(r"\D", "", spelled)
    if number := re.fullmatch(r"(\d+)(?:[.,]0+)?", spelled):
        return number[1].lstrip("0") or "0"
    return None if spelled in _NO_PATIENT else spelled


def years(text: str | None) -> float | None:
    """`61`, `61,5`, `061Y` and `18 months` are ages; anything else is unknown."""
    if not text or not (age := _AGE.fullmatch(unicodedata.normalize("NFKC", text).strip().casefold())):
        return None
    found = float(age[1].replace(",", ".")) * _YEARS[age[2]]
    return round(found, 2) if found <= 120 else None


def sex(text: str | None) -> str | None:
    return _SEXES.get((text or "").casefold())


def pseudonym(institution: str, key: bytes) -> str:
    """An institution's name is a DICOM tag, and sites appear in MLflow. Unkeyed, a list of hospitals would undo it."""
    return "site-" + hmac.digest(key, f"site:{institution.casefold()}".encode(), "sha256").hex()[:8]
