"""Errors that the user can fix. They are shown as one line, without a traceback."""

from collections.abc import Sequence
from typing import Literal


class CxrflowError(Exception):
    """The message names the cause and, where there is one, the fix."""


class UsageError(CxrflowError):
    """The command itself is written wrongly."""


class BrokenBundleError(CxrflowError):
    """A version's files are here, and fail their checks."""


class NewerFormatError(CxrflowError):
    """A later release made it, so this one can say nothing of it."""


class FetchError(CxrflowError):
    """An object could not be had from the remote. That says nothing of the source that it belongs to."""


RefusalCode = Literal["malformed", "too_large", "not_an_image", "not_a_chest_xray"]


class ImageError(CxrflowError):
    """One image cannot be answered. The others are not affected."""

    def __init__(self, code: RefusalCode, message: str) -> None:
        super().__init__(message)
        self.code = code

    def __reduce__(self) -> tuple[object, ...]:
        return ImageError, (self.code, str(self))

    def as_json(self) -> dict[str, dict[str, str]]:
        return {"error": {"code": self.code, "message": str(self)}}


def first_few(problems: Sequence[str]) -> str:
    more = len(problems) - 3
    return "; ".join(problems[:3]) + (f"; and {more} more" if more > 0 else "")


def first_line(error: BaseException) -> str:
    """A library's error, short enough to quote in a message."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)[:300]
