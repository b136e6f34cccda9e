"""Data versions. A version is DVC's hash of `data/`, as written in `data.dvc`."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import yaml

from cxrflow.data.pixels import file_hash
from cxrflow.errors import CxrflowError, first_line
from cxrflow.files import read_json, whole_file
from cxrflow.workspace import Workspace

_VERSION = re.compile(r"[0-9a-f]{32}\.dir")


def current(workspace: Workspace) -> str | None:
    pointer = workspace.root / "data.dvc"
    if not pointer.exists():
        return None
    try:
        return str(yaml.safe_load(pointer.read_bytes())["outs"][0]["md5"])
    except (yaml.YAMLError, LookupError, TypeError) as error:
        raise CxrflowError(f"{pointer} is damaged: restore it from git, or delete it") from error


def required(version: str | None) -> str:
    if not version:
        raise CxrflowError("the workspace has no data yet: `cxrflow data add PATH` adds some")
    return version


def snapshot(workspace: Workspace, reason: str) -> str:
    """Version `data/` as it is now."""
    with _repository(workspace) as repository:
        repository.add(str(workspace.data))
    version = str(current(workspace))
    past = history(workspace)
    if not past or past[-1]["version"] != version:
        entry = {"version": version, "time": datetime.now(UTC).isoformat(timespec="seconds"), "reason": reason}
        with whole_file(workspace.state / "data-versions.jsonl") as scratch:
            scratch.write_text("".join(json.dumps(line) + "\n" for line in [*past, entry]))
    return version


def snapshot_changes(workspace: Workspace) -> str:
    """Version hand-made changes to `data/`. A `data.dvc` that git has brought is not overwritten."""
    pinned, past = current(workspace), history(workspace)
    with _keeping_pointer_on_error(workspace):
        version = snapshot(workspace, "found in data/")
        if past and pinned not in (None, version, past[-1]["version"]) and version == past[-1]["version"]:
            raise CxrflowError(
                f"data.dvc names version {pinned}, and data/ holds {version}: `cxrflow data pull` fetches the "
                f"first, and `cxrflow data restore {version[:8]}` keeps the second"
            )
    return version


@contextmanager
def _keeping_pointer_on_error(workspace: Workspace) -> Iterator[None]:
    pointer = workspace.root / "data.dvc"
    before = pointer.read_bytes() if pointer.exists() else None
    try:
        yield
    except CxrflowError:
        if before:
            pointer.write_bytes(before)
        raise


def history(workspace: Workspace) -> list[dict[str, str]]:
    path = workspace.state / "data-versions.jsonl"
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def listing(workspace: Workspace, version: str) -> dict[str, str]:
    """The path and content hash of every file in a version."""
    with _repository(workspace) as repository:
        path = Path(repository.cache.local.oid_to_path(version))
    if not path.exists():
        raise CxrflowError(f"data version {version} is not in this workspace: `cxrflow data pull` fetches it")
    return {entry["relpath"]: entry["md5"] for entry in read_json(path)}


def push(workspace: Workspace) -> int:
    """Send the current version to the remote. Returns the number of files sent."""
    with _repository(workspace, remote=True) as repository:
        return int(repository.push([str(workspace.root / "data.dvc")]))


def ensure(workspace: Workspace, version: str) -> None:
    """A step in a container starts with an empty workspace. On one machine this does nothing."""
    if current(workspace) != version or not workspace.data.exists():
        restore(workspace, version)


def restore(workspace: Workspace, wanted: str) -> str:
    """Make `data/` that version, from the cache or the remote. What was there is versioned first."""
    version = resolve(workspace, wanted)
    with _keeping_pointer_on_error(workspace):
        if workspace.data.exists() and snapshot(workspace, "before a restore") == version:
            return version
        _fetch(workspace, version)
    with whole_file(workspace.root / "data.dvc") as scratch:
        scratch.write_text(_pointer(version, "data"))
    with _repository(workspace) as repository:
        repository.checkout([str(workspace.root / "data.dvc")], force=True)
    return snapshot(workspace, "restored")


def _fetch(workspace: Workspace, version: str) -> None:
    """Into the cache, under another name, so that `data/` changes only once all of it is here and sound."""
    pointer = workspace.root / "restoring.dvc"
    try:
        pointer.write_text(_pointer(version, pointer.stem))
        with _repository(workspace) as repository:
            if _complete(repository, version):
                return
            if "remote" in repository.config["core"]:
                repository.fetch([str(pointer)])
            if not _complete(repository, version):
                raise CxrflowError(f"data version {version} is missing or corrupt, here and on any remote")
    finally:
        pointer.unlink()


def _complete(repository: Any, version: str) -> bool:
    """Whether the cache holds a version intact. Objects that fail their hash are removed, to be fetched."""

    def sound(name: str) -> bool:
        path = Path(repository.cache.local.oid_to_path(name))
        if path.exists() and file_hash(path) != name.removesuffix(".dir"):
            path.unlink()
        return path.exists()

    if not sound(version):
        return False
    entries = read_json(Path(repository.cache.local.oid_to_path(version)))
    return sum(not sound(entry["md5"]) for entry in entries) == 0


def resolve(workspace: Workspace, wanted: str) -> str:
    for spelling in wanted.lower(), f"{wanted.lower()}.dir":
        if _VERSION.fullmatch(spelling):
            return spelling
    matches = {entry["version"] for entry in history(workspace) if entry["version"].startswith(wanted.lower())}
    if len(matches) != 1:
        raise CxrflowError(f"{wanted} names {len(matches)} data versions: `cxrflow data versions` lists them")
    return matches.pop()


def _pointer(version: str, path: str) -> str:
    return yaml.safe_dump({"outs": [{"md5": version, "hash": "md5", "path": path}]})


@contextmanager
def _repository(workspace: Workspace, remote: bool = False) -> Iterator[Any]:
    from botocore.exceptions import BotoCoreError, ClientError
    from dvc.exceptions import DvcException
    from dvc.repo import Repo

    root = workspace.root
    if not (root / ".dvc" / "config").exists():
        _initialise(root)
    # DVC's index holds file names. By default it lies in /var/tmp.
    core = {"site_cache_dir": str(workspace.cache / "dvc"), "check_update": False, "analytics": False}
    config: dict[str, Any] = {"core": core}
    if not (root / ".git").exists():
        core["no_scm"] = True
    if url := workspace.settings.data_remote:
        config = {"core": {**core, "remote": "cxrflow"}, "remote": {"cxrflow": {"url": url, "verify": True}}}
    try:
        with Repo(str(root), config=config) as repository:
            if remote and "remote" not in repository.config["core"]:
                raise CxrflowError("no data remote is set: set CXRFLOW_DATA_REMOTE to s3://BUCKET/PREFIX")
            yield repository
    except (DvcException, BotoCoreError, ClientError) as error:
        raise CxrflowError(f"DVC: {first_line(error)}") from error


def _initialise(root: Path) -> None:
    """What `dvc init --no-scm` writes, and what keeps patient data out of any git repository around it."""
    (root / ".dvc").mkdir(exist_ok=True)
    (root / ".dvc" / ".gitignore").write_text("/config.local\n/tmp\n/cache\n")
    for name, line in (".gitignore", "/data"), (".dvcignore", "/.cxrflow"):
        with (root / name).open("a") as ignored:
            ignored.write(f"\n{line}\n" if ignored.tell() else f"{line}\n")
    (root / ".dvc" / "config").write_text(
        "[core]\n    no_scm = true\n    analytics = false\n    check_update = false\n"
    )
