"""The record of splits: the placements of every fold that a run has gone on to train on. Only a run adds to it."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock

from cxrflow.data.splitting.folds import PERHAPS, no_placements
from cxrflow.errors import CxrflowError
from cxrflow.files import require_format, whole_file

FORMAT = 2


def read_record(path: Path) -> pd.DataFrame:
    if not path.exists():
        return no_placements()
    try:
        table = pq.read_table(path, page_checksum_verification=True)
    except (pa.ArrowException, OSError) as error:
        raise CxrflowError(f"{path.name}, a record of splits, is damaged: restore it from a backup") from error
    require_format("the record of splits", found := int(table.schema.metadata[b"format"]), FORMAT)
    record = table.to_pandas().set_index("anchor").rename_axis(None)
    return (record.assign(learned=PERHAPS) if found == 1 else record).astype({"learned": "int8"})


def add_to_record(path: Path, placements: pd.DataFrame) -> pd.DataFrame:
    """Returns the whole record."""
    with FileLock(path.with_suffix(".lock")):
        known = read_record(path)
        merged = merge([known, placements])
        if not lacking_in(known, merged).empty:
            write_record(path, merged)
    return merged


def merge(records: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Where records disagree, the one nearer training wins, so their order plays no part."""
    return pd.concat([no_placements(), *records]).groupby(level=0).agg({"position": "min", "learned": "max"})


def lacking_in(record: pd.DataFrame, merged: pd.DataFrame) -> pd.DataFrame:
    return merged[merged.ne(record.reindex(merged.index)).any(axis=1)]


def write_record(path: Path, record: pd.DataFrame) -> None:
    columns = {"anchor": list(record.index), **{name: record[name].to_numpy() for name in ("position", "learned")}}
    with whole_file(path) as scratch:
        pq.write_table(pa.table(columns, metadata={"format": str(FORMAT)}), scratch, write_page_checksum=True)
