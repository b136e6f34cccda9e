"""A table kept as Parquet parts, in a folder or under an s3:// prefix, that any number of processes add to.

A part is `until-DAY/ROWS-NAME.parquet`, and is deleted after that day. Merging writes the new part before it deletes
the old ones, so a row can be read twice and never missed. Nothing is locked.
"""

import hashlib
import re
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any, Protocol

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from cxrflow.files import require_format, whole_file
from cxrflow.object_store import CONNECTIONS, Prefix

FORMAT = 1
SMALL = 10_000  # Parts of fewer rows are merged.
_NAME = re.compile(r"(?:^|/)until-(\d{4}-\d\d-\d\d)/(\d+)-\w+\.parquet$")


class Store(Protocol):
    def names(self, start: str = "") -> list[str]: ...
    def read_if_there(self, name: str) -> bytes | None: ...
    def write(self, name: str, content: bytes) -> None: ...
    def delete(self, name: str) -> None: ...


@dataclass(frozen=True)
class _Folder:
    root: Path

    def names(self, start: str = "") -> list[str]:
        return [path.relative_to(self.root).as_posix() for path in (self.root / start).rglob("*.parquet")]

    def read_if_there(self, name: str) -> bytes | None:
        with suppress(FileNotFoundError):
            return (self.root / name).read_bytes()
        return None

    def write(self, name: str, content: bytes) -> None:
        with whole_file(self.root / name) as scratch:
            scratch.write_bytes(content)

    def delete(self, name: str) -> None:
        (self.root / name).unlink(missing_ok=True)


def open_store(place: str) -> Store:
    return Prefix.open(place) if place.startswith("s3://") else _Folder(Path(place))


def today() -> date:
    return datetime.now(UTC).date()


@dataclass(frozen=True)
class Parts:
    store: Store
    folder: str
    schema: pa.Schema  # Its column `until` is the last day on which a row is kept.
    key: tuple[str, ...]  # The columns that tell one row from another.

    def add(self, rows: Iterable[Mapping[str, Any]]) -> None:
        by_day = defaultdict(list)
        for row in rows:
            by_day[row["until"]].append(row)
        for day, alike in by_day.items():
            self._write(self._name(str(day), len(alike), uuid.uuid4().hex), pa.Table.from_pylist(alike, self.schema))

    def read(self) -> tuple[pa.Table, list[str]]:
        """Every row that has not expired, and the names of the parts that are damaged."""
        tables = dict(self._each())
        sound = [table for table in tables.values() if table is not None]
        return pa.concat_tables([self.schema.empty_table(), *sound]), [name for name in tables if tables[name] is None]

    def tidy(self) -> None:
        """Delete what has expired, and merge each day's small parts."""
        small = defaultdict(list)
        for name, (day, rows) in self._listed().items():
            if day < str(today()):
                self.store.delete(name)
            elif rows < SMALL:
                small[day].append(name)
        for day, names in small.items():
            if len(names) > 1:
                self._merge(day, sorted(names))

    def erase(self, doomed: Callable[[pa.Table], pa.Array]) -> None:
        """A merge may have copied rows meanwhile, so this goes on until it finds none."""
        found = True
        while found:
            found = False
            for name, table in self._each(expired=True):
                if table is not None and len(left := table.filter(pc.invert(doomed(table)))) < len(table):
                    if len(left):
                        self._write(name, left)
                    else:
                        self.store.delete(name)
                    found = True

    def _merge(self, day: str, names: list[str]) -> None:
        read = {name: self._table(data) for name in names if (data := self.store.read_if_there(name))}
        if len(sound := {name: table for name, table in read.items() if table is not None}) > 1:
            whole = pa.concat_tables(sound.values())
            # Two merges at once leave some rows twice.
            keys = zip(*(whole[name].to_pylist() for name in self.key), strict=True)
            whole = whole.take(list({key: at for at, key in enumerate(keys)}.values()))
            # Two processes that merge the same parts write the same one.
            self._write(self._name(day, len(whole), hashlib.sha256(str([*sound]).encode()).hexdigest()[:32]), whole)
            for name in sound:
                self.store.delete(name)

    def _each(self, expired: bool = False) -> Iterator[tuple[str, pa.Table | None]]:
        """A part that has gone since it was listed has been merged, so the listing is made again."""
        tried: set[str] = set()
        missed = True
        with ThreadPoolExecutor(CONNECTIONS) as pool:
            while missed:
                kept = {name for name, (day, _) in self._listed().items() if expired or day >= str(today())}
                names, missed = sorted(kept - tried), not tried and bool(kept)  # A listing can straddle a merge too.
                tried |= kept
                for name, data in zip(names, pool.map(self.store.read_if_there, names), strict=True):
                    if data is None:
                        missed = True
                    else:
                        yield name, self._table(data)

    def _listed(self) -> dict[str, tuple[str, int]]:
        found = ((name, _NAME.search(name)) for name in self.store.names(f"{self.folder}/"))
        return {name: (match[1], int(match[2])) for name, match in found if match}

    def _name(self, day: str, rows: int, unique: str) -> str:
        return f"{self.folder}/until-{day}/{rows}-{unique}.parquet"

    def _table(self, data: bytes) -> pa.Table | None:
        try:
            table = pq.ParquetFile(pa.BufferReader(data), page_checksum_verification=True).read(use_threads=False)
            require_format("the record of answers", int(table.schema.metadata[b"format"]), FORMAT)
            return table.cast(self.schema)
        except (pa.ArrowException, OSError, LookupError, TypeError, ValueError):
            return None

    def _write(self, name: str, table: pa.Table) -> None:
        sink = pa.BufferOutputStream()
        table = table.replace_schema_metadata({"format": str(FORMAT)})
        pq.write_table(table, sink, compression="zstd", write_page_checksum=True, write_statistics=False)
        self.store.write(name, sink.getvalue().to_pybytes())
