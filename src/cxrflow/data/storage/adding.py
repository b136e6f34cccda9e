"""Bringing a folder into the workspace as a source, without losing anything that is already there."""

import dataclasses
import os
import re
import shutil
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from cxrflow.data.cache.pixels import content_hash, file_hash, file_hashes
from cxrflow.data.outcomes import Addition
from cxrflow.data.sources import read_source
from cxrflow.data.sources.amendments import FILE, Amendments
from cxrflow.data.sources.entry import Reading
from cxrflow.data.sources.files import Hashes, SourceFiles, parts_of
from cxrflow.data.sources.spreadsheet import is_table
from cxrflow.data.storage import changes, versions
from cxrflow.data.storage.forgotten import refuse_forgotten
from cxrflow.data.storage.repository import open_repository
from cxrflow.data.storage.s3 import download_prefix
from cxrflow.errors import CxrflowError
from cxrflow.home import Home
from cxrflow.imaging.folders import may_be_image, walk
from cxrflow.imaging.parallel import in_chunks
from cxrflow.recipes.schema import NAME_PATTERN


def add_source(
    home: Home,
    origin: str,
    name: str | None = None,
    replace: bool = False,
    typed: Amendments | None = None,
    readmit: bool = False,
) -> Addition:
    """`origin` is a folder or an s3:// prefix. With `readmit`, it may hold images that have been forgotten."""
    remote = origin.startswith("s3://")
    folder = Path(os.path.abspath(Path(origin).expanduser()))  # noqa: PTH100 (a link keeps its own name)
    name = name or re.sub(r"[^A-Za-z0-9._-]+", "-", folder.name).strip("-._")
    if not re.fullmatch(NAME_PATTERN, name):
        raise CxrflowError(f"'{name}' cannot name a source: give --name letters, digits, dots and dashes")
    if not remote and not folder.is_dir():
        raise CxrflowError(f"{origin} is not a folder" + (": unpack it first" if folder.is_file() else ""))
    if not remote and home.root.is_relative_to(folder.resolve()):
        raise CxrflowError(f"{origin} holds the workspace itself: name the folder of X-rays")

    version, target = versions.snapshot(home), home.data / name
    with open_repository(home) as repository:
        if repository.passes_over(target):
            raise CxrflowError(
                f"DVC does not version data/{name}, which is a link, is named in .dvcignore or holds a .dvc folder: "
                "change that, or give another --name"
            )
        held = repository.listing(version) if version else {}
        existing = {file.removeprefix(f"{name}/"): key for file, key in held.items() if file.startswith(f"{name}/")}
        staged = changes.staging_folder(repository)
        try:
            files = _stage(origin, folder, staged)
            if not readmit:
                refuse_forgotten(home, files, origin)
            amendments = SourceFiles(staged, files, typed=typed).amendments.over(
                SourceFiles(target, existing).amendments
            )
            if amendments != Amendments():
                (staged / FILE).write_bytes(amendments.as_bytes())
                files[FILE] = content_hash(amendments.as_bytes())
            if existing and not replace:
                readings, places = _append(SourceFiles(staged, files), SourceFiles(target, existing), typed, origin)
            else:
                readings, places = read_source(SourceFiles(staged, files, typed=typed), origin), {f: f for f in files}
            new = {f"{name}/{place}": staged / file for file, place in places.items()}
            gone = [f"{name}/{file}" for file in existing.keys() - files.keys()] if replace else []
            if version:
                version = changes.verified_commit(repository, version, held.keys() & {*new, *gone})
                held = versions.adopt(repository, version)
            reason = f"{'replaced' if existing and replace else 'added to'} {name}"
            version = changes.change(repository, held, new, gone, reason)
            return Addition(name, readings[0].layout, len(new), version, _counted(readings))
        finally:
            if not changes.is_unfinished(home):
                shutil.rmtree(staged, ignore_errors=True)


def _stage(origin: str, folder: Path, staged: Path) -> dict[str, str]:
    if origin.startswith("s3://"):
        download_prefix(origin, staged)
        files = file_hashes(staged, walk(staged))
    else:
        files = _copy(folder, staged)
    if not files:
        raise CxrflowError(f"{origin} holds no files")
    return files


def _copy(origin: Path, staged: Path) -> dict[str, str]:
    def copy(file: str) -> str:
        (staged / file).parent.mkdir(parents=True, exist_ok=True)
        return file_hash(shutil.copyfile(origin / file, staged / file))

    return {
        file: key
        for files, keys in in_chunks(copy, walk(origin), "copying")
        for file, key in zip(files, keys, strict=True)
    }


def _counted(readings: list[Reading]) -> dict[str, int]:
    entries = (entry for reading in readings for entry in reading.entries if entry.found or entry.by_tag)
    return dict(Counter(name for entry in entries for name in entry.findings).most_common())


def _described(reading: Reading) -> dict[str, set[str]]:
    """The files, and the accession numbers and study UIDs, that have each thing that a table can give."""
    entries = [entry for entry in reading.entries if entry.found or entry.by_tag]
    return {
        "labelled images without a row": {entry.file for entry in entries},
        "images without their patient id": {entry.file for entry in entries if entry.patient},
        "images without their split": {entry.file for entry in entries if entry.split},
    }


def _append(
    staged: SourceFiles, source: SourceFiles, typed: Amendments | None, origin: str
) -> tuple[list[Reading], dict[str, str]]:
    """How each export reads once it is in the source, and the place there of each file that is new or changed.

    The origin may be another workspace's source, with parts of its own. Each is an export by itself.
    """
    parts, readings = dict(source.parts), []
    places, untouched = {FILE: FILE} if staged.files.get(FILE) != source.files.get(FILE) else {}, set(parts)
    for inner, export in staged.parts.items():
        prefix = _place_for(export, {name: parts[name] for name in untouched}, source.name, origin)
        if prefix is None:
            prefix = f"+{max(int(name.strip('+/') or 1) for name in parts) + 1}/"
        untouched.discard(prefix)
        before = SourceFiles(source.root / prefix, parts.setdefault(prefix, {}), kept=source.amendments)
        readings.append(
            _merged(SourceFiles(staged.root / inner, export, typed=typed, kept=staged.amendments), before, origin)
        )
        places |= {inner + file: prefix + file for file, key in export.items() if before.files.get(file) != key}
    return readings, places


def _place_for(export: Hashes, parts: Mapping[str, Hashes], name: str, origin: str) -> str | None:
    """The part that these files continue, if there is one."""
    nested = parts_of(export).keys() != {""}  # In the first part, these would be taken for another part's files.
    fitting = [prefix for prefix in sorted(parts) if _continues(parts[prefix], export) and (prefix or not nested)]
    if len(fitting) > 1 and not _images(export):
        raise CxrflowError(
            f"{origin} holds no images, and {name} has {len(fitting)} exports that its table could belong to: "
            f"add it together with its images, or edit it under data/{name}"
        )
    return fitting[-1] if fitting else None


def _merged(export: SourceFiles, before: SourceFiles, origin: str) -> Reading:
    """Read the result before making it: tables are copied beside the new files, and images need only names."""
    for file in filter(is_table, before.files.keys() - export.files.keys()):
        export.place(file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(before.place(file), export.place(file))
    after, *_ = read_source(dataclasses.replace(export, files={**before.files, **export.files}), origin)
    # Only a new or changed table can take anything away. Without one, the old tables need not be read again.
    if before.files and _brings_a_table(export.files, before.files):
        kept = _described(after)
        for what, had in _described(read_source(before, before.name, strict=False)[0]).items():
            if lost := had - kept[what]:
                raise CxrflowError(
                    f"{origin} would leave {len(lost):,} {what}: give its table another name to keep both, or use "
                    "--replace"
                )
    return after


def _images(files: Hashes) -> set[str]:
    return set(filter(may_be_image, files))


def _brings_a_table(files: Hashes, part: Hashes) -> bool:
    return any(part.get(file) != key for file, key in files.items() if is_table(file))


def _continues(part: Hashes, files: Hashes) -> bool:
    ours, theirs = _images(part), _images(files)
    if any(part[file] != files[file] for file in ours & theirs):
        return False
    # The same export, grown or corrected, brings a newer table. Another export brings another table.
    if ours <= theirs or not theirs:
        return True
    if _brings_a_table(files, part):
        return False
    return not {file.split("/")[0] for file in part}.isdisjoint(file.split("/")[0] for file in files)
