"""CSV files that are safe to open in a spreadsheet."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    import pandas as pd


def write_csv(stream: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    writer = csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(_inert, header))
    writer.writerows(map(_inert, row) for row in rows)


def write_frame(path: Path, table: "pd.DataFrame") -> None:
    with path.open("w", newline="", encoding="utf-8") as stream:
        write_csv(stream, list(table.columns), table.itertuples(index=False))


def read_predictions(path: Path) -> "pd.DataFrame":
    """Ids and labels stay text, even `007` and `NA`."""
    import pandas as pd

    text = dict.fromkeys(("source", "patient", "group", "site", "truth", "answer"), str)
    return pd.read_csv(path, dtype=text, keep_default_na=False, na_values={"age": [""]})


def _inert(cell: object) -> object:
    """A file may be named `=cmd|...`. The apostrophe keeps a spreadsheet from running it."""
    if isinstance(cell, str) and cell.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r", "\n")):
        return f"'{cell}"
    return "" if cell is None or cell != cell else cell
