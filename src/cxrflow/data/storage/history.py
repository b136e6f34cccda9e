"""Which version `data.dvc` pins, and which ones the workspace has held. A version is DVC's hash of `data/`."""

import json
import re
from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from itertools import groupby
from operator import itemgetter

import yaml

from cxrflow.data.storage.forgotten import Forgotten
from cxrflow.errors import CxrflowError
from cxrflow.files import write_text
from cxrflow.home import Home

_VERSION = re.compile(r"[0-9a-f]{32}\.dir")


def pinned(home: Home) -> str | None:
    if not (pointer := home.root / "data.dvc").exists():
        return None
    try:
        return str(yaml.safe_load(pointer.read_bytes())["outs"][0]["md5"])
    except (yaml.YAMLError, LookupError, TypeError) as error:
        raise CxrflowError(f"{pointer} is damaged: restore it from git, or delete it") from error


def pin(home: Home, version: str, files: Collection[str]) -> None:
    """`files` are those of the version, as they lie in `data/`. Whatever else a user has put in `data.dvc` stays."""
    if (before := pinned(home)) == version:
        return
    pointer = home.root / "data.dvc"
    fields = yaml.safe_load(pointer.read_bytes()) if before else {"outs": [{}]}
    size = sum((home.data / file).stat().st_size for file in files)
    fields["outs"][0] |= {"md5": version, "size": size, "nfiles": len(files), "hash": "md5", "path": "data"}
    write_text(pointer, yaml.safe_dump(fields, sort_keys=False))


def history(home: Home) -> list[dict[str, str]]:
    path = home.state / "data-versions.jsonl"
    try:
        return [json.loads(line) for line in path.read_bytes().splitlines()] if path.exists() else []
    except ValueError as error:
        raise CxrflowError(f"{path} is damaged: restore it from a backup, or remove the broken line") from error


def latest(home: Home) -> str | None:
    return next((entry["version"] for entry in reversed(history(home))), None)


def add_to_history(home: Home, version: str, reason: str) -> None:
    if latest(home) != version:
        entry = {"version": version, "time": datetime.now(UTC).isoformat(timespec="seconds"), "reason": reason}
        _write(home, [*history(home), entry])


def replace_in_history(home: Home, replaced: Mapping[str, str]) -> None:
    entries = (entry | {"version": replaced.get(entry["version"], entry["version"])} for entry in history(home))
    _write(home, [next(alike) for _, alike in groupby(entries, itemgetter("version"))])


def _write(home: Home, entries: list[dict[str, str]]) -> None:
    write_text(home.state / "data-versions.jsonl", "".join(json.dumps(entry) + "\n" for entry in entries))


def required(version: str | None) -> str:
    if not version:
        raise CxrflowError("the workspace has no data yet: `cxrflow data add PATH` adds some")
    return version


def resolve(home: Home, wanted: str) -> str:
    """A version that held a forgotten patient stands for what is left of it."""
    names = Forgotten.read(home).versions | {entry["version"]: entry["version"] for entry in history(home)}
    for spelling in wanted.lower(), f"{wanted.lower()}.dir":
        if _VERSION.fullmatch(spelling):
            return names.get(spelling, spelling)
    if len(matches := {version for name, version in names.items() if name.startswith(wanted.lower())}) != 1:
        raise CxrflowError(f"{wanted} names {len(matches)} data versions: `cxrflow data versions` lists them")
    return matches.pop()
