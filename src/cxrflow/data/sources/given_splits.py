"""The split that a source gives an image: in a column, by the table that lists it, or by its folder."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import PurePosixPath

_WORDS = {"train": "train|training", "validation": "val|valid|validate|validation", "test": "test|testing"}
_IN_A_COLUMN = {"dev": "validation", "tune": "validation", "tuning": "validation", "holdout": "test"}
_BLANK = frozenset({"", "-", "na", "n/a", "nan", "null", "none"})
_TOKEN = re.compile(rf"(?<![a-z])({'|'.join(_WORDS.values())})(?![a-z])")


@lru_cache(maxsize=4096)
def _split_name(text: str) -> str | None:
    """`Training`, `val`, `test_set` and `train-images` name splits."""
    for split, words in _WORDS.items():
        if re.fullmatch(rf"({words})([ _-]?(set|split|data|images?|imgs?|labels?))?", text.strip(), re.IGNORECASE):
            return split
    return None


def splits_named(names: Iterable[str]) -> dict[str, str]:
    """Of some folders or tables, those that name a split. `chest_test` does if there is also a `chest_train`."""
    found, alike = {}, defaultdict[str, dict[str, str]](dict)
    for name in set(names):
        if token := _TOKEN.search(name.casefold()):
            alike[_TOKEN.sub("/", name.casefold(), 1)][name] = str(_split_name(token[1]))
        if split := _split_name(name):
            found[name] = split
    for family in alike.values():
        if {"train"} < set(family.values()):
            found |= family
    return found


def splits_by_folder(files: Sequence[str]) -> dict[str, str]:
    """By the innermost folder that names one. With no training folder, one deep down is just a patient's."""
    folders = {file: file.split("/")[:-1] for file in files}
    named = splits_named(name for names in folders.values() for name in names)
    wrapper = PurePosixPath(posixpath.commonpath(["/".join(names) for names in folders.values() if names] or [""]))
    depth = None if "train" in named.values() else 1 + len(wrapper.parts)
    return {file: named[name] for file, names in folders.items() for name in names[:depth] if name in named}


def split_of_row(row: Mapping[str, str]) -> str | None:
    """A word in the `split` column that names no split is passed on as it is, to be refused if it would count."""
    if (cell := row.get("split", "").casefold()) not in _BLANK:
        return _split_name(cell) or _IN_A_COLUMN.get(re.sub(r"[ _-]", "", cell), cell)
    return _split_name(row.get("subset", ""))
