"""What adding, relabelling and forgetting did. A caller can read these without importing DVC."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Addition:
    name: str
    layout: str
    files: int  # New or changed.
    version: str
    labels: dict[str, int]  # Of the export: its images, or its rows where only DICOM tags can match them.


@dataclass(frozen=True)
class Relabelling:
    source: str
    changes: list[dict[str, str]]  # Each has a `file`, and its labels `before` and `after`.
    unchanged: int  # Images that the table lists with the labels that they have.
    new_labels: list[str]  # That the source did not have, and so may be mistyped.
    version: str


@dataclass(frozen=True)
class Forgetting:
    patient: str
    erased: bool  # Otherwise this is only what would be.
    files: list[str]  # Under `data/`, in any version.
    rows: dict[str, int]  # Of each table and report.
    versions: list[str]  # Of the data, as they were named before.
    other_patients: list[str]  # Under whose ids some of the images, or copies of them, are filed too.
    models: list[str]  # The versions that learned from the patient.
    not_reached: list[str]
    finished: bool  # False if the remote is still to be done.
