"""From the rows of a folder's tables to the files that they mean."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from cxrflow.data.sources.entry import Folder
from cxrflow.data.sources.headings import KEYS, is_id, plain
from cxrflow.data.sources.table import Table
from cxrflow.errors import CxrflowError
from cxrflow.imaging.details import identifier
from cxrflow.imaging.folders import may_be_image

_ROUNDED = re.compile(r"\d[.,]\d+E\+\d+", re.IGNORECASE)
DISTINCTIVE = 5  # A shorter id may stand somewhere by chance.


@dataclass(frozen=True)
class Joined:
    table: Table
    files: list[list[str]]  # Of each row.

    def __iter__(self) -> Iterator[tuple[int, list[str], list[str]]]:
        """Each row's line, cells and files."""
        return ((*row, files) for row, files in zip(self.table.rows, self.files, strict=True))


def join(folder: Folder, tables: Sequence[Table], strict: bool = True) -> list[Joined]:
    """In their own order. A table that names no file finds its files through the ids that it shares with others.

    Unless `strict`, an ambiguous row has every file that it could mean.
    """
    finder, found = _Finder(folder, strict), {}
    for at in sorted(range(len(tables)), key=lambda at: _indirectness(tables[at])):
        found[at] = Joined(tables[at], finder.files_of(tables[at]))
        finder.learn(found[at])
    return [found[at] for at in range(len(tables))]


def _indirectness(table: Table) -> tuple[bool, bool, int]:
    return "file" not in table.columns, bool(_file_id(table)), -len(table.ids)


def _file_id(table: Table) -> str:
    """The heading of a file column such as `image_id`, which another table may explain."""
    heading = table.header[table.columns["file"]] if "file" in table.columns else ""
    return plain(heading) if is_id(heading) else ""


@dataclass
class _Finder:
    folder: Folder
    strict: bool
    ids: dict[str, dict[str, str]] = field(default_factory=lambda: defaultdict(dict))  # By kind, of each file.

    def learn(self, joined: Joined) -> None:
        for _, cells, files in joined:
            for name, at in joined.table.ids.items():
                if files and (value := identifier(cells[at])):
                    self.ids[name].update(dict.fromkeys(files, value))

    def files_of(self, table: Table) -> list[list[str]]:
        columns, shared = table.columns, {name: at for name, at in table.ids.items() if name in self.ids}
        if by_name := "file" in columns:
            by_name = (heading := _file_id(table)) not in self.ids or heading in shared
            shared = {} if by_name else {heading: columns["file"]}
        if table.is_keyed and shared.keys() == {"patient"}:  # A row for one study says nothing of the patient's others.
            shared = {}
        by_ids = defaultdict(list)
        for file in self.ids[next(iter(shared))] if shared else ():
            by_ids[tuple(self.ids[name].get(file) for name in shared)].append(file)
        tags = [name for name in (KEYS[1:] if table.is_keyed else ["patient"]) if name in columns]
        levels = {name: self._level_of(table.cells_at(columns[name])) for name in tags}

        found = []
        for line, cells in table.rows:
            where = f"{table.name}, row {line}"
            for name, at in table.ids.items():
                if self.strict and _ROUNDED.fullmatch(cells[at]) and name in ("accession", "patient", *shared):
                    raise CxrflowError(
                        f"{where}: a spreadsheet has rounded the {name} to {cells[at]}; export that column as text"
                    )
            cell = cells[columns["file"]] if by_name else ""
            files = self.folder.index.candidates(cell, table.name) if cell else []
            if self.strict and len(files) > 1:
                raise CxrflowError(f"{where}: {cell} could be {files[0]} or {files[1]}: give its full path")
            if not files and any(key := tuple(identifier(cells[at]) for at in shared.values())):
                files = by_ids.get(key, [])
            for name in tags:
                value = identifier(cells[columns[name]]) or ""
                files = files or (self.folder.tagged or {}).get((name, value), [])
                if not files and not cell:
                    files = self._named(name, value, levels[name])
            found.append(files)
        return found

    def _level_of(self, cells: list[str]) -> int:
        """Whether these ids name files (0), their folders (1) or those above. In `2/1.png`, only one can be meant."""
        short = {value for value in map(identifier, cells) if value and len(value) < DISTINCTIVE}
        counts = Counter(level for value in short for level in {level for level, _ in self._by_name.get(value, ())})
        return max(counts, key=lambda level: (counts[level], level), default=0)

    def _named(self, tag: str, value: str, level: int) -> list[str]:
        """A file whose id is not known otherwise may be named after it, or lie in a folder that is."""
        files = (file for at, file in self._by_name.get(value, ()) if at == level or len(value) >= DISTINCTIVE)
        known = self.ids.get(tag, {})
        return [
            file
            for file in dict.fromkeys(files)
            if (tag, file) not in self._with_tag and known.get(file, value) == value
        ]

    @cached_property
    def _with_tag(self) -> set[tuple[str, str]]:
        return {(tag, file) for (tag, _), files in (self.folder.tagged or {}).items() for file in files}

    @cached_property
    def _by_name(self) -> dict[str | None, list[tuple[int, str]]]:
        files = defaultdict(list)
        for file in filter(may_be_image, self.folder.files):
            for level, name in enumerate(reversed(posixpath.splitext(file)[0].split("/"))):
                files[identifier(name)].append((level, file))
        return files
