"""One version of a source, less a patient: their images, the files that go with those, and their rows."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from cxrflow.data.forgetting.search import Patient
from cxrflow.data.forgetting.tables import without_rows
from cxrflow.data.sources.amendments import FILE
from cxrflow.data.sources.files import SourceFiles
from cxrflow.data.sources.inventory import scanned
from cxrflow.data.sources.joining import DISTINCTIVE
from cxrflow.data.sources.spreadsheet import MAX_BYTES, is_table
from cxrflow.imaging.details import identifier
from cxrflow.imaging.folders import may_be_image

_PATIENT_TAG = re.compile(rb"\x10\x00\x20\x00(?:LO(.)\x00|(.)\x00{3})(?=(.{0,64}))", re.DOTALL)
_ADDED = re.compile(r"[ _-](masks?|seg|report|labels?)$")


@dataclass(frozen=True)
class Erasure:
    gone: set[str]
    rewritten: dict[str, bytes] = field(default_factory=dict)
    rows: dict[str, int] = field(default_factory=dict)
    mentions: set[str] = field(default_factory=set)  # Files that stay, and have the patient's id in them.


def erasure_of(source: SourceFiles, patient: Patient, cache: Path) -> Erasure:
    ids = patient.ids if source.name in patient.sources else set()
    gone = {
        file
        for file, key in source.files.items()
        if key in patient.images or (f"{source.name}/{file}", key) in patient.files
    }
    found = Erasure(gone)
    for prefix, files in source.parts.items():
        folder, facts = scanned(source, prefix, cache)
        readable = set(facts.index[facts["error"].isna()])
        images = {prefix + file for file in folder.files if files[file] in readable}
        others = {prefix + file for file in files} - images - gone
        # A scan or a dose report that merely has an image's name, such as `IM0007`, may be anyone's.
        names = {posixpath.basename(file) for file in gone & images}
        namesakes = {prefix + file for file in folder.files if posixpath.basename(file) in names}
        gone |= {
            *_companions(gone & images, images, others - namesakes, ids),
            *(file for file in others if _is_about(source, file, ids)),
        }
        inside = {file for file in files if prefix + file in gone}
        for file, content, count in without_rows(folder, inside, ids):
            found.rewritten[prefix + file], found.rows[prefix + file] = content, count
        words = {each for each in ids if len(each) >= DISTINCTIVE}
        for file in others - gone if words else ():
            is_read = not may_be_image(file) and source.place(file).stat().st_size <= MAX_BYTES
            if is_read and mentions(found.rewritten.get(file) or source.place(file).read_bytes(), words):
                found.mentions.add(file)
    if (corrections := source.amendments.corrections).keys() & patient.images:
        left = {key: correction for key, correction in corrections.items() if key not in patient.images}
        found.rewritten[FILE] = source.amendments.model_copy(update={"corrections": left}).as_bytes()
    return found


def mentions(content: bytes, words: set[str]) -> bool:
    pattern = "|".join(map(re.escape, sorted(words))).encode()
    return bool(words and re.search(rb"(?<![a-z1-9])(" + pattern + rb")(?![a-z0-9])", content, re.IGNORECASE))


def _companions(theirs: set[str], images: set[str], others: set[str], ids: set[str]) -> Iterator[str]:
    """Masks and reports that are named after an image, and whatever lies in the patient's own folder."""
    named, shared = defaultdict(list), {folder for file in images - theirs for folder in _folders(file)}
    for image in images:
        named[_stem(image)].append(image)
    own = {folder for file in theirs for folder in _folders(file) if folder not in shared}
    own = {folder for folder in own if identifier(posixpath.basename(folder)) in ids}
    for file in others:
        # Of images with one name, it belongs to those whose folder is nearest.
        nearness = {image: len(set(_folders(image)) & set(_folders(file))) for image in named.get(_stem(file), ())}
        nearest = {image for image in nearness if nearness[image] == max(nearness.values())}
        beside_another = len(shared.intersection(_folders(file))) > max(nearness.values(), default=0)
        is_theirs = nearest and nearest <= theirs and not beside_another and not _is_a_list(file)
        if is_theirs or not own.isdisjoint(_folders(file)):
            yield file


def _is_a_list(file: str) -> bool:
    return is_table(file) and not file.lower().endswith(".txt")


def _stem(file: str) -> str:
    return _ADDED.sub("", posixpath.splitext(posixpath.basename(file))[0].casefold())


def _folders(file: str) -> list[str]:
    parts = file.split("/")
    return ["/".join(parts[:end]) for end in range(1, len(parts))]


def _is_about(source: SourceFiles, file: str, ids: set[str]) -> bool:
    """A DICOM file that gives no X-ray: a report, a damaged image, or an export's index."""
    if not ids or not (may_be_image(file) or file.upper().endswith("DICOMDIR")):
        return False
    with source.place(file).open("rb") as stream:
        tags = _PATIENT_TAG.findall(stream.read(MAX_BYTES))
    return any(identifier(value[: ord(a or b)].decode("latin-1").strip("\0")) in ids for a, b, value in tags)
