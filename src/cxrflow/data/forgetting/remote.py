"""Erasing a patient from the remote. Old versions go last, so that a second attempt still finds them."""

import tempfile
from collections.abc import Iterator, Mapping, Set
from contextlib import contextmanager
from pathlib import Path

from cxrflow.data.forgetting.search import Patient
from cxrflow.data.forgetting.traces import positions_of, without_patient
from cxrflow.data.splitting import record
from cxrflow.data.storage import publishing
from cxrflow.data.storage.repository import Repository
from cxrflow.errors import CxrflowError, first_line
from cxrflow.object_store import Prefix


@contextmanager
def _reaching() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Each kind of remote has errors of its own.
        raise CxrflowError(first_line(error)) from error


def fetch_versions(repository: Repository) -> set[str]:
    """Bring here whatever only the remote has, since the patient may be in it. Returns the remote's objects."""
    if not repository.has_remote:
        return set()
    with _reaching():
        held = set(repository.dvc.cloud.get_remote_odb().all())
        repository.fetch(repository.lacking((name for name in held if name.endswith(".dir")), {}))
        needed = {key for version in repository.versions() for key in repository.listing(version).values()}
        repository.fetch(key for key in needed & held if not repository.path(key).exists())
    return held


def erase_from_remote(
    repository: Repository, held: Set[str], patient: Patient, replaced: Mapping[str, str], doomed: Set[str]
) -> None:
    with _reaching():
        store, home = repository.dvc.cloud.get_remote_odb(), repository.home
        versions = {replaced[old] for old in replaced.keys() & held}
        files = {key for version in versions for key in repository.listing(version).values()}
        for name in (*files - held, *versions - held):
            if repository.is_sound(name):
                store.add(str(repository.path(name)), repository.dvc.fs, name)
        if (home.settings.data_remote or "").startswith("s3://"):
            _erase_from_cluster(publishing.open_remote(home), patient, replaced, home.state)
        for name in sorted(doomed & held, key=lambda name: not name.endswith(".dir")):
            store.fs.rm_file(store.oid_to_path(name))


def _erase_from_cluster(remote: Prefix, patient: Patient, replaced: Mapping[str, str], scratch: Path) -> None:
    """The pods' caches go whole: each entry, and each shard's plan, is of many images."""
    pointer = remote.read_record(publishing.POINTER, publishing.FORMAT)
    if pointer.get("version") in replaced:
        remote.write_record(publishing.POINTER, pointer | {"version": replaced[pointer["version"]]})
    with tempfile.TemporaryDirectory(dir=scratch, prefix=".partial-") as folder:
        parts = {
            name: record.read_record(remote.download(name, Path(folder, "part"))) for name in remote.names("splits/")
        }
        positions = positions_of(record.merge(list(parts.values())), patient)
        for name, part in parts.items():
            if len(left := without_patient(part, patient, positions)) < len(part):
                record.write_record(Path(folder, "part"), left)
                remote.upload(Path(folder, "part"), name)
    for name in remote.names("cache/"):
        remote.delete(name)
