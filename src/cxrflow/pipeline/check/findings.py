"""The result of one check."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from cxrflow.errors import CxrflowError


class UnknownError(CxrflowError):
    """The check could not be made, which is not a pass."""


@dataclass(frozen=True)
class Finding:
    check: str
    status: Literal["ok", "missing", "unknown"]
    detail: str


def attempt(check: str, action: Callable[[], str]) -> Finding:
    """`action` says what it found, or raises an error that says what is missing."""
    try:
        return Finding(check, "ok", action())
    except CxrflowError as error:
        return Finding(check, "unknown" if isinstance(error, UnknownError) else "missing", str(error))


def refuse(problems: list[str]) -> None:
    if problems:
        raise CxrflowError("; ".join(problems))
