"""A folder for each class, perhaps inside `train` and `test`, perhaps with a folder for each patient."""

import re

from cxrflow.data.sources.entry import Entry, Folder, Reading
from cxrflow.data.sources.findings import findings_in, is_finding
from cxrflow.data.sources.given_splits import splits_named
from cxrflow.imaging.folders import may_be_image
from cxrflow.recipes.labels import WELL_KNOWN, canonical, is_control

_IMAGES = re.compile(
    r"((cxr|x-?rays?|all)[ _-]?)?(images?|imgs?|pngs?|jpe?gs?|dicoms?|files)([ _-]?\d+)?", re.IGNORECASE
)
_NUMBERED = re.compile(r"(p|pat|patient|sub|subject|s|study|case|batch|part)-?\d+|[\d.]{5,}")
_STORE = re.compile(r"images|png$|jpe?g$|dicom|data(set)?$")
PATIENT_FOLDERS = 10  # Fewer folders than this inside the classes are batches or views, not patients.
MAX_CLASSES = 10  # More folders than this, none with a well-known label, are the studies of an export.


def class_paths(folder: Folder) -> dict[str, list[str]]:
    """For each file that may be an image, its folders from the class downwards."""
    paths = {file: file.split("/")[:-1] for file in folder.files if may_be_image(file)}
    names = {name for parts in paths.values() for name in parts}
    transparent = {*splits_named(names), *filter(_IMAGES.fullmatch, names)}  # These say nothing about the class.
    paths = {file: [name for name in parts if name not in transparent] for file, parts in paths.items()}
    paths = {file: parts for file, parts in paths.items() if parts}
    while len(tops := {canonical(parts[0]) for parts in paths.values()}) == 1 and not tops & WELL_KNOWN:
        inside = {file: parts[1:] for file, parts in paths.items() if parts[1:]}
        if 2 * len(inside) <= len(paths):
            break
        paths = inside  # That folder only wraps the rest, as an archive's does.
    if not any(map(_is_class, tops)):  # Several may wrap them, as hospitals or the parts of a set do.
        depths = {parts[0]: at for parts in paths.values() for at, name in enumerate(parts) if _is_well_known(name)}
        if depths.keys() == {parts[0] for parts in paths.values()}:
            return {file: below for file, parts in paths.items() if (below := parts[depths[parts[0]] :])}
    return paths


def has_known_classes(folder: Folder) -> bool:
    return any(_is_class(parts[0]) for parts in class_paths(folder).values())


def _is_class(name: str) -> bool:
    """`0` may be the first part of a large set."""
    return _is_well_known(name) or (is_control(canonical(name)) and name != "0")


def _is_well_known(name: str) -> bool:
    return canonical(name) in WELL_KNOWN


def read(folder: Folder) -> Reading | None:
    paths = class_paths(folder)
    classes = {canonical(parts[0]) for parts in paths.values()}
    if all(map(_NUMBERED.fullmatch, classes)) or (len(classes) > MAX_CLASSES and not classes & WELL_KNOWN):
        return None
    if len(classes) == 1 and all(_STORE.search(name) and not is_finding(name) for name in classes):
        return None
    by_patient = len({tuple(parts[:2]) for parts in paths.values() if parts[1:]}) >= PATIENT_FOLDERS
    entries = [
        Entry(file, findings_in(parts[0]), folder=parts[1] if by_patient and parts[1:] else None)
        for file, parts in paths.items()
    ]
    return Reading("class folders", entries)
