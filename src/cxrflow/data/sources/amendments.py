"""What a user has said about a source: its columns, tables to pass over, and corrected labels.

It is a file in the source's folder, so it is versioned and travels with the data.
"""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from pydantic import BaseModel, ValidationError

from cxrflow.data.sources.headings import NAMEABLE, plain
from cxrflow.errors import CxrflowError, UsageError
from cxrflow.files import require_format

FILE = "cxrflow.json"
FORMAT = 1

Columns = Mapping[str, str | Sequence[str]] | Sequence[str]  # Fields and their headings, or `FIELD=HEADING` as typed.


class Correction(BaseModel, frozen=True):
    was: list[tuple[str, ...]]  # It holds while the source says one of these, so a later export can overrule it.
    findings: tuple[str, ...]
    absent: tuple[str, ...] = ()
    unknown: tuple[str, ...] = ()


class Amendments(BaseModel, frozen=True):
    format: int = FORMAT
    columns: dict[str, str] = {}  # From a plain heading to its field, the latest first.
    skipped: list[str] = []
    corrections: dict[str, Correction] = {}  # By the hash of an image.

    @classmethod
    def read(cls, path: Path) -> "Amendments":
        try:
            found = cls.model_validate_json(path.read_bytes())
        except ValidationError as error:
            raise CxrflowError(f"{FILE} is damaged: restore an earlier data version, or delete it") from error
        require_format(FILE, found.format, FORMAT)
        return found

    @classmethod
    def typed(cls, columns: Columns = (), skip: str | Sequence[str] = ()) -> "Amendments":
        if isinstance(columns, Mapping):
            columns = [f"{field}={name}" for field, names in columns.items() for name in _listed(names)]
        named = {}
        for field, _, heading in (column.partition("=") for column in _listed(columns)):
            if (field := field.strip().lower()) not in NAMEABLE or not plain(heading):
                raise UsageError(f"--column takes FIELD=HEADING, and the fields are {', '.join(NAMEABLE)}")
            named[plain(heading)] = field
        return cls(columns=named, skipped=_listed(skip))

    def over(self, earlier: "Amendments") -> "Amendments":
        return Amendments(
            columns=self.columns | {name: field for name, field in earlier.columns.items() if name not in self.columns},
            skipped=sorted({*self.skipped, *earlier.skipped}),
            corrections=earlier.corrections | self.corrections,
        )

    def skips(self, table: str) -> bool:
        names = table, table.rpartition("/")[2]
        return any(name == pattern or fnmatchcase(name, pattern) for pattern in self.skipped for name in names)

    def as_bytes(self) -> bytes:
        return self.model_dump_json(indent=2).encode() + b"\n"


def _listed(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)
