"""Telling from an image's description whether it is a frontal chest X-ray."""

import re
from functools import lru_cache

NOT_XRAY = "not an X-ray"
NOT_FRONTAL = "not a frontal view"
NOT_CHEST = "not a chest"
FOR_PROCESSING = "a raw image, for processing"

_OTHER_VIEWS = re.compile(
    r"\b(lld|rld|rlo|llo|rao|lao|rpo|lpo|obl|costal)\b|\b(axial|coronal|sagittal|obli[qc]u|tangential|swimmer)"
)
_VIEWS = re.compile(
    r"\b(?:(?P<PA>p ?a\b|postero|posterior anterior)|(?P<AP>a ?p\b|antero|anterior posterior)"
    r"|(?P<lateral>^l\b|(?:ll|rl|[lr]?lat|profil|perfil)\b|(?:left|right)?lat[eé]ral|latero|seitl))"
)
# Only values that are known to be wrong count: exports often say OT, SC or nothing for an X-ray. PS3.3 C.7.3.1.1.1.
_OTHER_MODALITIES = re.compile(
    r"ct|mri?|us|mg|pe?t|nm|st|xa|rf|df|ds|cf|vf|bmd|de?xa|bdus|io|px|es|xc|gm|sm|tg|dg|ls|bi|ecg|eps|hd|oct|op\w*"
    r"|iv(us|oct)|rt\w+|seg|sr|pr|ko|doc"
)
_CHEST = r"chest|th?[oó]ra|lung|pulm|poumon|torso|cxr"
_THORACIC_SPINE = r"th?[oó]ra[ck]\w*\W*(spin|lumb|vert)|(spine|vertebra|columna|rachis)\w*\W*th?[oó]ra[ck]"
# PS3.16 annex L.
_OTHER_PARTS = (
    r"abdom|ankle|arm|breast|clavic|elbow|extrem|femur|finger|foot|hand|head|hip|humer|jaw|knee|leg|neck"
    r"|pelvi|rib|shoulder|skull|spine|teeth|tibia|toe|tooth|wrist|scapula|thigh|thumb|sternum|joint|limb|calf"
    r"|calcaneus|heel|patella|fibula|radius|ulna|carp|tars|sacr|coccyx|ilium|lumb|cervi|vertebr|scoliosis|axilla"
    r"|brain|crani|fac(e|ial)|orbit|eye|\bear|nose|nasal|sinus|mandib|maxill|mastoid|zygoma|sella|tmj|dental|mouth"
    r"|larynx|pharynx|thyroid|parotid|esophag|stomach|duoden|jejun|ileum|bowel|intestin|colon|rectum|liver|bil(e|iary)"
    r"|pancrea|spleen|kidney|kub|uret|urinary|bladder|prostate|uterus|(whole|entire)\W*body"
)


@lru_cache(maxsize=1024)
def view_name(text: str | None) -> str | None:
    """PA, AP, lateral or other; None where the view is not known."""
    spelled = _words(text)
    if _OTHER_VIEWS.search(spelled):
        return "other"
    return found.lastgroup if (found := _VIEWS.search(spelled)) else None


def is_frontal(view: str | None) -> bool:
    """One that is not known may be."""
    return view_name(view) not in ("lateral", "other")


def names_only_lateral(description: str | None) -> bool:
    """`Chest LAT` describes an image, and `Chest PA and LAT` its whole study."""
    spelled = _words(description)
    whole_study = re.search(r"\b(front\w*|face|and|et|y|und|views)\b", spelled)
    return not whole_study and {found.lastgroup for found in _VIEWS.finditer(spelled)} == {"lateral"}


@lru_cache(maxsize=1024)
def objection(modality: str | None, body_part: str | None, view: str | None, intent: str | None = None) -> str | None:
    if _OTHER_MODALITIES.fullmatch(_words(modality)):
        return NOT_XRAY
    part = _words(body_part)
    if re.search(_THORACIC_SPINE, part) or (re.search(_OTHER_PARTS, part) and not re.search(_CHEST, part)):
        return NOT_CHEST
    if not is_frontal(view):
        return NOT_FRONTAL
    return FOR_PROCESSING if _words(intent) == "for processing" else None


def _words(text: str | None) -> str:
    return re.sub(r"[\W_]+", " ", (text or "").casefold()).strip()
