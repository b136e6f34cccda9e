"""Telling from an image's description whether it is a frontal chest X-ray."""

import re
from functools import lru_cache

NOT_XRAY = "not an X-ray"
NOT_FRONTAL = "not a frontal view"
NOT_CHEST = "not a chest"

_VIEWS = {
    "PA": r"pa\b|p-a\b|postero",
    "AP": r"ap\b|ap_|a-p\b|antero",
    "lateral": r"(l|ll|rl|lat)\b|(left |right )?lateral",
    "other": r"(lld|rld|rlo|llo|rao|lao|rpo|lpo)\b|axial|coronal|sagittal|oblique",
}
# Only values that are known to be wrong count: exports often say OT, SC or nothing for an X-ray.
_OTHER_MODALITIES = frozenset({"ct", "mr", "mri", "us", "mg", "pt", "nm", "xa", "io", "px", "es", "xc", "op"})
_CHEST = r"chest|th?[oó]ra|lung|pulm|poumon|torso|cxr"
_OTHER_PARTS = (
    r"abdom|ankle|arm|breast|clavic|elbow|extrem|femur|finger|foot|hand|head|hip|humer|jaw|knee|leg|neck"
    r"|pelvi|rib|shoulder|skull|spine|teeth|tibia|toe|tooth|wrist"
)


@lru_cache(maxsize=1024)
def view_name(text: str | None) -> str | None:
    """PA, AP, lateral or other; None where the view is not known."""
    spelled = (text or "").strip().casefold()
    return next((name for name, pattern in _VIEWS.items() if re.match(pattern, spelled)), None)


@lru_cache(maxsize=1024)
def objection(modality: str | None, body_part: str | None, view: str | None) -> str | None:
    if (modality or "").strip().casefold() in _OTHER_MODALITIES:
        return NOT_XRAY
    part = (body_part or "").casefold()
    if re.search(_OTHER_PARTS, part) and not re.search(_CHEST, part):
        return NOT_CHEST
    return NOT_FRONTAL if view_name(view) in ("lateral", "other") else None
