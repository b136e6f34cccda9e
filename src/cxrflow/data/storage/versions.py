"""Versioning `data/`, returning it to an earlier version, and sending a version to the remote."""

import shutil
from collections.abc import Sequence

from cxrflow.data.sources import phantoms
from cxrflow.data.sources.files import by_source, source_named
from cxrflow.data.storage import changes
from cxrflow.data.storage.history import add_to_history, latest, pin, pinned, required, resolve
from cxrflow.data.storage.repository import Repository, open_repository
from cxrflow.errors import CxrflowError
from cxrflow.home import Home
from cxrflow.imaging.parallel import in_chunks
from cxrflow.recipes.schema import Recipe


def snapshot(home: Home, recipes: Sequence[Recipe] = ()) -> str | None:
    """Version whatever lies in `data/`, hand-made changes included. The demo's data is made if it is needed."""
    _finish_change(home)
    demo = home.data / phantoms.SOURCE
    needed = any(source.name == phantoms.SOURCE for recipe in recipes for source in recipe.sources)
    # Going on without the data that data.dvc pins would make a version that has lost it.
    if not home.data.exists() and (absent := pinned(home)):
        if absent == phantoms.DEMO_VERSION:
            needed = True
        else:
            restore(home, absent)
    if not home.data.exists() and not needed:
        return None
    with open_repository(home) as repository:
        if needed and not demo.exists():
            phantoms.write_demo(staged := changes.staging_folder(repository))
            files = {f"{demo.name}/{path.relative_to(staged).as_posix()}": path for path in staged.rglob("*.*")}
            if home.data.exists():
                _version_as_found(repository)
            return changes.change(repository, {}, files, (), "made the demo's data")
        return _version_as_found(repository)


def _version_as_found(repository: Repository) -> str:
    """A `data.dvc` that git has brought is not overwritten."""
    home = repository.home
    version, wanted = repository.commit(), pinned(home)
    if version == latest(home) and wanted not in (None, version):
        raise CxrflowError(
            f"data.dvc names version {wanted}, and data/ holds {version}: `cxrflow data pull` fetches the "
            f"first, and `cxrflow data restore {version[:8]}` keeps the second"
        )
    adopt(repository, version)
    return version


def adopt(repository: Repository, version: str) -> dict[str, str]:
    """Make the version that `data/` holds the present one. Returns its listing."""
    pin(repository.home, version, files := repository.listing(version))
    add_to_history(repository.home, version, "found in data/")
    return files


def listing(home: Home, version: str) -> dict[str, str]:
    with open_repository(home) as repository:
        return repository.listing(version)


def remove(home: Home, name: str) -> tuple[str, int]:
    """Take a source out of the present version. Returns the new one, and the number of files that it lacks."""
    version = required(snapshot(home))
    with open_repository(home) as repository:
        source = source_named(by_source(home.data, repository.listing(version)), name)
        changes.staging_folder(repository)
        gone = [f"{name}/{file}" for file in source.files]
        held = adopt(repository, changes.verified_commit(repository, version, gone))
        return changes.change(repository, held, {}, gone, f"removed {name}"), len(gone)


def push(home: Home) -> tuple[str, int]:
    """Send the present version to the remote. Returns it, and the number of files sent."""
    version = required(snapshot(home))
    with open_repository(home) as repository:
        if not repository.has_remote:
            raise CxrflowError("no data remote is set: set CXRFLOW_DATA_REMOTE to s3://BUCKET/PREFIX")
        version = changes.verified_commit(repository, version, repository.listing(version))
        repository.require_copies(adopt(repository, version))
        return version, int(repository.dvc.push([str(home.root / "data.dvc")]))


def pull(home: Home) -> str:
    _finish_change(home)
    if not (version := pinned(home)):
        raise CxrflowError("there is no data.dvc here: `cxrflow data restore VERSION` fetches by version")
    return restore(home, version)


def ensure(home: Home, version: str) -> None:
    """Make `data/` that version, unless it is."""
    _finish_change(home)
    if not holds(home, version):
        restore(home, version)


def holds(home: Home, version: str) -> bool:
    return pinned(home) == version and home.data.exists()


def restore(home: Home, wanted: str) -> str:
    """Make `data/` that version, from the cache or the remote. What was there is versioned first."""
    version = resolve(home, wanted)
    with open_repository(home) as repository:
        staged, held = changes.staging_folder(repository), {}
        if home.data.exists():
            present = repository.commit()
            present = changes.verified_commit(repository, present, repository.listing(present))
            held = repository.listing(present)
            if pinned(home) == latest(home) != version:  # Any other pin is the user's wish, and outlasts a failure.
                pin(home, present, held)
            add_to_history(home, present, "before a restore")
        files = _obtain(repository, version, held)
        new = {file: staged / str(at) for at, file in enumerate(files) if held.get(file) != files[file]}
        for _ in in_chunks(
            lambda file: shutil.copyfile(repository.path(files[file]), new[file]), list(new), "restoring"
        ):
            pass
        return changes.change(repository, held, new, held.keys() - files.keys(), "restored", version)


def _obtain(repository: Repository, version: str, held: dict[str, str]) -> dict[str, str]:
    """The listing of a version, once all of it is in the cache and sound."""
    repository.fetch(repository.lacking([version], {}))
    if repository.is_sound(version):
        files = repository.listing(version)
        repository.fetch(lacking := repository.lacking(files.values(), held))
        if not repository.lacking(lacking, {}):
            return files
    raise CxrflowError(f"data version {version} is missing or corrupt, here and on any remote")


def _finish_change(home: Home) -> None:
    if changes.is_unfinished(home):
        with open_repository(home) as repository:
            changes.finish_change(repository)
