"""Writing files and folders so that they appear whole or not at all."""

import json
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cxrflow.errors import CxrflowError


@contextmanager
def whole_file(target: Path) -> Iterator[Path]:
    """Yield a scratch path, which replaces `target` if the block ends well."""
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".partial-{uuid.uuid4().hex}")
    try:
        yield scratch
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def whole_folder(target: Path) -> Iterator[Path]:
    """Yield an empty scratch folder, which replaces `target` if the block ends well."""
    scratch = target.with_name(f".partial-{uuid.uuid4().hex}")
    scratch.mkdir(parents=True)
    try:
        yield scratch
        if target.exists():
            shutil.rmtree(target)
        scratch.rename(target)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def write_json(path: Path, value: object) -> None:
    with whole_file(path) as scratch:
        scratch.write_text(json.dumps(value, indent=2, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def require_format(what: str, found: int, newest: int) -> None:
    if found > newest:
        raise CxrflowError(f"{what} has format {found}, and this cxrflow reads up to {newest}: upgrade cxrflow")
