"""The one way that files under `data/` are replaced or deleted.

Nothing goes unless a verified copy of it is in a version. The new files are staged first, and then a journal is
written, from which the next command finishes the change if this one is killed.
"""

import errno
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath

from pydantic import BaseModel, ValidationError

from cxrflow.data.cache.pixels import file_hash, file_hashes
from cxrflow.data.storage.history import add_to_history, pin, pinned
from cxrflow.data.storage.repository import Repository
from cxrflow.errors import CxrflowError
from cxrflow.files import require_format, sync_all, whole_file, write_text
from cxrflow.home import Home
from cxrflow.processes import uninterrupted

FORMAT = 1


class _Journal(BaseModel, frozen=True):
    format: int = FORMAT
    reason: str
    pinned: str | None  # What data.dvc said when the change began.
    version: str | None  # That it leads to, if that is known beforehand.
    old: dict[str, str]  # The hashes of the files that go.
    new: dict[str, str]  # For each file that comes, where it is staged.


def staging_folder(repository: Repository) -> Path:
    """Empty, once any change that was cut short has been finished."""
    finish_change(repository)
    (folder := _staging(repository.home)).mkdir()
    return folder


def verified_commit(repository: Repository, version: str, files: Iterable[str]) -> str:
    """The version that truly holds `files`. They are read, since no time stamp shows damage to a disk."""
    home, listed = repository.home, repository.listing(version)
    if not (edited := [file for file, key in file_hashes(home.data, files).items() if key != listed[file]]):
        return version
    for file in edited:
        (home.data / file).touch()
    return repository.commit()


def change(
    repository: Repository,
    held: Mapping[str, str],
    new: Mapping[str, Path],
    gone: Iterable[str],
    reason: str,
    version: str | None = None,
) -> str:
    """Move the staged files `new` into `data/`, delete those that are `gone`, and return the new version.

    `held` is the listing of a `verified_commit` of every file that this replaces or deletes.
    """
    home = repository.home
    old = {file: held[file] for file in (*new, *gone) if file in held}
    _refuse_obstacles(home, new, old)
    repository.require_copies(old)
    repository.sync(old.values())
    staged = {file: path.relative_to(_staging(home)).as_posix() for file, path in new.items()}
    journal = _Journal(reason=reason, pinned=pinned(home), version=version, old=old, new=staged)
    sync_all([*new.values(), *(_staging(home) / folder for folder in _folders(staged.values())), _staging(home)])
    with uninterrupted():
        write_text(_journal(home), journal.model_dump_json())
        _move(home, journal)
    return _close(repository, journal)


def is_unfinished(home: Home) -> bool:
    return _journal(home).exists()


def finish_change(repository: Repository) -> None:
    home = repository.home
    if is_unfinished(home):
        try:
            journal = _Journal.model_validate_json(_journal(home).read_bytes())
        except ValidationError as error:
            raise CxrflowError(f"{_journal(home)} is damaged: delete it, and repeat the last data command") from error
        require_format("the unfinished change to data/", journal.format, FORMAT)
        waiting = {file: path for file, name in journal.new.items() if (path := _staging(home) / name).exists()}
        going = [file for file in journal.old if file in waiting or file not in journal.new]
        found = file_hashes(home.data, (file for file in going if (home.data / file).is_file()))
        # A file that was edited since is in no version: it stays, or stands in the way.
        old = {file: key for file, key in found.items() if key == journal.old[file]}
        _refuse_obstacles(home, waiting, old)
        with uninterrupted():
            _move(home, journal.model_copy(update={"old": old, "new": {file: journal.new[file] for file in waiting}}))
        _close(repository, journal)
    shutil.rmtree(_staging(home), ignore_errors=True)


def _folders(files: Iterable[str]) -> set[PurePosixPath]:
    """Those that hold the files, at any depth, less the root."""
    return {parent for file in files for parent in PurePosixPath(file).parents[:-1]}


def _refuse_obstacles(home: Home, new: Mapping[str, Path], old: Mapping[str, str]) -> None:
    def refuse(file: object, what: str) -> CxrflowError:
        return CxrflowError(f"data/{file} {what}, so no version has a copy: move it out of data/, and try again")

    for folder in _folders([*new, *old]):
        if folder.is_absolute() or ".." in folder.parts:
            raise CxrflowError(f"the data version names a folder outside data/: {folder}")
        if (home.data / folder).is_symlink() and str(folder) not in old:
            raise refuse(folder, "is a link, which DVC does not follow")
        if (home.data / folder).is_file() and str(folder) not in old:
            raise refuse(folder, "is in the way, and DVC does not see it")
    for file in new.keys() - old.keys():
        if (path := home.data / file).is_dir():
            inside = (each for each in path.rglob("*") if each.is_symlink() or not each.is_dir())
            clear = not path.is_symlink() and all(each.relative_to(home.data).as_posix() in old for each in inside)
        else:
            clear = not path.exists() or file_hash(path) == file_hash(new[file])
        if not clear:
            raise refuse(file, "is in the way, and DVC does not see it")


def _move(home: Home, journal: _Journal) -> None:
    gone = journal.old.keys() - journal.new.keys()
    for file in gone:
        (home.data / file).unlink()
    for folder in sorted(_folders(gone), reverse=True):
        with suppress(OSError):  # It is not empty.
            (home.data / folder).rmdir()
    for folder in PurePosixPath(), *_folders(journal.new):
        (home.data / folder).mkdir(parents=True, exist_ok=True)
    for name, staged in journal.new.items():
        _rename(_staging(home) / staged, home.data / name)


def _rename(staged: Path, target: Path) -> None:
    if target.is_dir():  # Only empty folders are left in it.
        shutil.rmtree(target)
    try:
        staged.replace(target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        with whole_file(target) as scratch:  # data/ is on another disk.
            shutil.copyfile(staged, scratch)
        staged.unlink()


def _close(repository: Repository, journal: _Journal) -> str:
    home = repository.home
    changed = (home.data / folder for folder in _folders([*journal.old, *journal.new]))
    sync_all([*filter(Path.is_dir, changed), home.data, home.root])  # The journal goes only once the moves will last.
    version = journal.version or repository.commit()
    if pinned(home) == journal.pinned:  # Otherwise it is pinned already, or git has brought another since.
        pin(home, version, [file for file in repository.listing(version) if (home.data / file).exists()])
    add_to_history(home, version, journal.reason)
    _journal(home).unlink()
    shutil.rmtree(_staging(home), ignore_errors=True)
    return version


def _staging(home: Home) -> Path:
    return home.state / "staging"


def _journal(home: Home) -> Path:
    return home.state / "changing.json"
