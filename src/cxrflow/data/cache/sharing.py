"""Where a pod's cache says what it is about to use, so that only that is fetched from the other pods'.

On one machine the cache folder is all there is, and these calls do nothing.
"""

import re
import uuid
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, Protocol

_DIGITS = 4
_SPANNED = re.compile(rf"([0-9a-f]{{{_DIGITS}}})-([0-9a-f]{{{_DIGITS}}})-")

Span = tuple[str, str]  # The lowest hash and the highest.


class Shared(Protocol):
    """Paths are under `cache`. A block is named by the path of its rows."""

    @property
    def cache(self) -> Path: ...

    def bring(self, folder: Path, start: str) -> None:
        """Fetch the entries of a folder whose names start so."""

    def drop(self, folder: Path, start: str) -> None:
        """Delete those for every pod."""

    def blocks(self, folder: Path) -> Mapping[str, int]:
        """Fetch the indices of a store. Returns the size of each block."""

    def add_block(self, block: Path) -> None: ...

    def bring_blocks(self, blocks: Collection[Path]) -> None: ...

    def open_block(self, block: Path) -> BinaryIO: ...

    def read_rows(self, rows: Sequence[tuple[Path, int]], size: int) -> list[bytes]:
        """Each row is a block and a number in it."""


_shared: list[Shared] = []


@contextmanager
def sharing(shared: Shared) -> Iterator[None]:
    _shared.append(shared)
    try:
        yield
    finally:
        _shared.pop()


def current() -> Shared | None:
    return _shared[-1] if _shared else None


def shared_for(path: Path) -> Shared | None:
    return shared if (shared := current()) and path.is_relative_to(shared.cache) else None


def bring(folder: Path, start: str = "") -> None:
    if shared := shared_for(folder):
        shared.bring(folder, start)


def drop(folder: Path, start: str) -> None:
    if shared := shared_for(folder):
        shared.drop(folder, start)


def name_for(keys: Collection[str]) -> str:
    """A new name for what holds these hashes. It gives their span, so that a shard can pass over the others'."""
    return f"{min(keys)[:_DIGITS]}-{max(keys)[:_DIGITS]}-{uuid.uuid4().hex}"


def may_hold(name: str, span: Span | None) -> bool:
    if not span or not (found := _SPANNED.match(name)):
        return True
    return found[1] <= span[1][:_DIGITS] and span[0][:_DIGITS] <= found[2]
