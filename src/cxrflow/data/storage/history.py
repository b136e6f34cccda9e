"""Which version `data.dvc` pins, and which ones the workspace has held. A version is DVC's hash of `data/`."""

import json
import re
from collections.abc import Collection
from datetime import UTC, datetime

import yaml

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
        lines = "".join(json.dumps(line) + "\n" for line in [*history(home), entry])
        write_text(home.state / "data-versions.jsonl", lines)


def required(version: str | None) -> str:
    if not version:
        raise CxrflowError("the workspace has no data yet: `cxrflow data add PATH` adds some")
    return version


def resolve(home: Home, wanted: str) -> str:
    for spelling in wanted.lower(), f"{wanted.lower()}.dir":
        if _VERSION.fullmatch(spelling):
            return spelling
    matches = {entry["version"] for entry in history(home) if entry["version"].startswith(wanted.lower())}
    if len(matches) != 1:
        raise CxrflowError(f"{wanted} names {len(matches)} data versions: `cxrflow data versions` lists them")
    return matches.pop()
