"""The split that a source gives an image: in a column, by the table that lists it, or by its folder."""

import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import PurePosixPath

_WORDS = {"train": "train|training", "validation": "val|valid|validate|validation", "test": "test|testing"}
_IN_A_COLUMN = {"dev": "validation", "tune": "validation", "tuning": "validation", "holdout": "test"}
_BLANK = frozenset({"", "-", "na", "n/a", "nan", "null", "none"})


@lru_cache(maxsize=4096)
def split_name(text: str) -> str | None:
    """`Training`, `val`, `test_set` and `train-images` name splits."""
    for split, words in _WORDS.items():
        if re.fullmatch(rf"({words})([ _-]?(set|split|data|images?|imgs?|labels?))?", text.strip(), re.IGNORECASE):
            return split
    return None


def split_of_file(file: str) -> str | None:
    """By the innermost folder that names one."""
    return next(filter(None, map(split_name, reversed(file.split("/")[:-1]))), None)


def split_of_row(row: Mapping[str, str], table: str) -> str | None:
    """A word in the `split` column that names no split is passed on as it is, to be refused if it would count."""
    if (cell := row.get("split", "").casefold()) not in _BLANK:
        return split_name(cell) or _IN_A_COLUMN.get(re.sub(r"[ _-]", "", cell), cell)
    return split_name(row.get("subset", "")) or split_name(PurePosixPath(table).stem)
