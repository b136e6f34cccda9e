"""What adding a folder to a workspace did."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Addition:
    name: str
    layout: str
    files: int  # New or changed.
    version: str
