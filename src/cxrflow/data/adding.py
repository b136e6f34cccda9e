"""Bringing a folder into the workspace as a source, without losing anything that is already there."""

import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cxrflow.data import phantoms, versions
from cxrflow.data.inventory import Hashes, parts_of, set_aside
from cxrflow.data.pixels import file_hash
from cxrflow.data.s3 import download_prefix
from cxrflow.data.selection import by_source
from cxrflow.data.sources import read_folder
from cxrflow.data.sources.entry import Folder, Reading
from cxrflow.data.sources.spreadsheet import SPREADSHEETS
from cxrflow.errors import CxrflowError
from cxrflow.files import whole_folder
from cxrflow.imaging.finding import may_be_image, walk
from cxrflow.imaging.parallel import in_chunks
from cxrflow.recipes.schema import NAME_PATTERN, Recipe
from cxrflow.workspace import Workspace

_TABLES = (*SPREADSHEETS, ".txt")


@dataclass(frozen=True)
class Addition:
    name: str
    layout: str
    files: int  # New or changed.
    version: str


def add_source(workspace: Workspace, origin: str, name: str | None = None, replace: bool = False) -> Addition:
    """`origin` is a folder or an s3:// prefix."""
    remote = origin.startswith("s3://")
    folder = Path(os.path.abspath(Path(origin).expanduser()))  # noqa: PTH100 (a link keeps its own name)
    name = name or re.sub(r"[^A-Za-z0-9._-]+", "-", folder.name).strip("-._")
    if not re.fullmatch(NAME_PATTERN, name):
        raise CxrflowError(f"'{name}' cannot name a source: give --name letters, digits, dots and dashes")
    if not remote and not folder.is_dir():
        raise CxrflowError(f"{origin} is not a folder" + (": unpack it first" if folder.is_file() else ""))
    if not remote and workspace.root.is_relative_to(folder.resolve()):
        raise CxrflowError(f"{origin} holds the workspace itself: name the folder of X-rays")

    existing = by_source(current_files(workspace)).get(name, {})
    shutil.rmtree(workspace.state / "adding", ignore_errors=True)  # What a killed command left.
    (workspace.state / "adding").mkdir()
    with tempfile.TemporaryDirectory(dir=workspace.state / "adding") as scratch:
        staged = Path(scratch) / name
        if remote:
            download_prefix(origin, staged)
            files = {file: file_hash(staged / file) for file in walk(staged)}
        else:
            files = _copy(folder, staged)
        if not files:
            raise CxrflowError(f"{origin} holds no files")
        target = workspace.data / name
        if existing and not replace:
            layout, count = _append(staged, files, target, existing, origin)
        else:
            layout, count = _read(staged, files, origin).layout, len(files)
            workspace.data.mkdir(exist_ok=True)
            if target.exists():
                target.rename(Path(scratch) / ".replaced")
            shutil.move(staged, target)
    version = versions.snapshot(workspace, f"{'replaced' if existing and replace else 'added to'} {name}")
    return Addition(name, layout, count, version)


def version_for(workspace: Workspace, recipes: Sequence[Recipe] = ()) -> str | None:
    """Version whatever lies in `data/`, hand-made changes included. The demo's data is made if it is needed."""
    demo = workspace.data / phantoms.SOURCE
    needed = any(source.name == phantoms.SOURCE for recipe in recipes for source in recipe.sources)
    # Going on without the data that data.dvc pins would make a version that has lost it.
    if not workspace.data.exists() and (pinned := versions.current(workspace)):
        if pinned == phantoms.DEMO_VERSION:
            needed = True
        else:
            versions.restore(workspace, pinned)
    if needed and not demo.exists():
        with whole_folder(workspace.state / phantoms.SOURCE) as scratch:
            phantoms.write_demo(scratch)
        workspace.data.mkdir(exist_ok=True)
        shutil.move(workspace.state / phantoms.SOURCE, demo)
    return versions.snapshot_changes(workspace) if workspace.data.exists() else None


def current_files(workspace: Workspace, recipes: Sequence[Recipe] = ()) -> dict[str, str]:
    version = version_for(workspace, recipes)
    return versions.listing(workspace, version) if version else {}


def _copy(origin: Path, staged: Path) -> dict[str, str]:
    def copy(file: str) -> str:
        (staged / file).parent.mkdir(parents=True, exist_ok=True)
        return file_hash(shutil.copyfile(origin / file, staged / file))

    return {
        file: key
        for files, keys in in_chunks(copy, walk(origin), "copying")
        for file, key in zip(files, keys, strict=True)
    }


def _read(root: Path, files: Hashes, origin: str) -> Reading:
    """Read every part, to refuse what cannot be read. Returns the first."""
    try:
        parts = [
            read_folder(Folder(root / prefix, sorted(part.keys() - set_aside(part).keys())))
            for prefix, part in parts_of(files).items()
        ]
    except CxrflowError as error:
        raise CxrflowError(f"{origin}: {error}") from error
    return parts[0]


def _named(reading: Reading) -> set[str]:
    """The files, and the accession numbers and study UIDs, that have a row."""
    return {entry.file for entry in reading.entries if entry.found or entry.by_tag}


def _append(staged: Path, files: Hashes, target: Path, existing: Hashes, origin: str) -> tuple[str, int]:
    """Merge into the part that these files continue, or else keep them as a part of their own."""
    parts = parts_of(existing)
    fitting = [prefix for prefix in sorted(parts) if _continues(parts[prefix], files)]
    if len(fitting) > 1 and not _images(files):
        raise CxrflowError(
            f"{origin} holds no images, and {target.name} has {len(fitting)} exports that its table could belong to: "
            f"add it together with its images, or edit it under data/{target.name}"
        )
    prefix = fitting[-1] if fitting else f"+{max(int(prefix.strip('+/') or 1) for prefix in parts) + 1}/"
    before = parts.get(prefix, {})
    # Read the result before making it: tables are copied beside the new files, and images need only names.
    kept = [file for file in before if file not in files and file.lower().endswith(_TABLES)]
    for file in kept:
        (staged / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(target / prefix / file, staged / file)
    after = _read(staged, {**before, **files}, origin)
    changed = [file for file, key in files.items() if before.get(file) != key]
    # Only a new or changed table can take a row away. Without one, the old tables need not be read again.
    new_table = any(file.lower().endswith(_TABLES) for file in changed)
    if before and new_table and (lost := _named(_read(target / prefix, before, target.name)) - _named(after)):
        raise CxrflowError(
            f"{origin} would leave {len(lost):,} labelled images without a row: give its table another name to "
            "keep both, or use --replace"
        )
    # Tables go last: after a kill, the same command still finds that these files continue the part.
    for file in sorted(changed, key=lambda file: file.lower().endswith(_TABLES)):
        (target / prefix / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(staged / file, target / prefix / file)
    return after.layout, len(changed)


def _images(files: Hashes) -> set[str]:
    return set(filter(may_be_image, files))


def _continues(part: Hashes, files: Hashes) -> bool:
    ours, theirs = _images(part), _images(files)
    if any(part[file] != files[file] for file in ours & theirs):
        return False
    # The same export, grown or corrected, brings a newer table. Another export brings another table.
    if ours <= theirs or not theirs:
        return True
    if any(part.get(file) != key for file, key in files.items() if file.lower().endswith(_TABLES)):
        return False
    return not {file.split("/")[0] for file in part}.isdisjoint(file.split("/")[0] for file in files)
