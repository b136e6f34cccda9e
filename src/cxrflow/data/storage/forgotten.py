"""What stays of forgotten patients: keyed hashes, to know their images again, and the versions' old names."""

from collections.abc import Iterable, Mapping

from pydantic import BaseModel, ValidationError

from cxrflow.errors import CxrflowError
from cxrflow.files import require_format, write_text
from cxrflow.home import Home
from cxrflow.inference.bundle import keyed_hashes

FORMAT = 1


class Forgotten(BaseModel, frozen=True):
    format: int = FORMAT
    marks: frozenset[int] = frozenset()  # Of images and of patients' ids.
    versions: dict[str, str] = {}  # From a version to what is left of it.

    @classmethod
    def read(cls, home: Home) -> "Forgotten":
        path = home.state / "forgotten.json"
        try:
            found = cls.model_validate_json(path.read_bytes()) if path.exists() else cls()
        except ValidationError as error:
            raise CxrflowError(f"{path} is damaged: restore it from a backup, or delete it") from error
        require_format("the record of forgotten patients", found.format, FORMAT)
        return found

    def add(self, home: Home, names: Iterable[str], replaced: Mapping[str, str]) -> None:
        versions = {old: replaced.get(new, new) for old, new in self.versions.items()} | dict(replaced)
        whole = Forgotten(marks=self.marks.union(marks_of(home, names)), versions=versions)
        write_text(home.state / "forgotten.json", whole.model_dump_json())


def marks_of(home: Home, names: Iterable[str]) -> list[int]:
    return list(keyed_hashes(home.hash_key(), (f"forgotten:{name}" for name in names)).tolist())


def refuse_forgotten(home: Home, files: Mapping[str, str], origin: str) -> None:
    """Next week's export may still hold the patient."""
    if not (marks := Forgotten.read(home).marks):
        return
    if back := [file for file, mark in zip(files, marks_of(home, files.values()), strict=True) if mark in marks]:
        raise CxrflowError(
            f"{origin} holds {len(back):,} images that `data forget` has erased, such as {back[0]}: take that patient "
            "out of the export or, if they have consented again, add --readmit"
        )
