"""Writing files and folders so that they appear whole or not at all."""

import json
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cxrflow.errors import NewerFormatError

_SYNCS_AT_ONCE = 16  # They wait for the disk, which can serve them together.


@contextmanager
def whole_file(target: Path) -> Iterator[Path]:
    """Yield a scratch path, which replaces `target` if the block ends well."""
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".partial-{uuid.uuid4().hex}")
    try:
        yield scratch
        _sync(scratch)
        scratch.replace(target)
        _sync(target.parent)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def whole_folder(target: Path) -> Iterator[Path]:
    """Yield an empty scratch folder, which replaces `target` if the block ends well."""
    scratch = target.with_name(f".partial-{uuid.uuid4().hex}")
    replaced = scratch.with_name(f"{scratch.name}-replaced")
    scratch.mkdir(parents=True)
    try:
        yield scratch
        sync_all([*scratch.rglob("*"), scratch])
        if target.exists():
            target.rename(replaced)
        scratch.rename(target)
        _sync(target.parent)
    finally:
        if replaced.exists() and not target.exists():
            replaced.rename(target)
        for folder in scratch, replaced:
            shutil.rmtree(folder, ignore_errors=True)


def sync_all(paths: Iterable[Path]) -> None:
    """Bring files, and the names in folders, to the disk."""
    with ThreadPoolExecutor(_SYNCS_AT_ONCE) as pool:
        list(pool.map(_sync, set(paths)))


def _sync(path: Path) -> None:
    """Without this, a power cut can leave the new name with none of the content."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_text(path: Path, text: str) -> None:
    with whole_file(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=2, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def require_format(what: str, found: int, newest: int) -> None:
    if found > newest:
        raise NewerFormatError(f"{what} has format {found}, and this cxrflow reads up to {newest}: upgrade cxrflow")
