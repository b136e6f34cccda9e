"""The manifest: a Parquet table with a row for each image, and the only interface to the data."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray
from pydantic import BaseModel

from cxrflow.files import require_format
from cxrflow.imaging.statistics import STATISTICS

FORMAT = 1
SPLITS = ("train", "validation", "test")
EXTERNAL = "external"

_TEXT = ("source", "file", "hash", "patient", "group", "view", "sex", "site", "split", "left_out", "detail")
SCHEMA = pa.schema(
    [(name, pa.string()) for name in (*_TEXT, "moved_from")]
    + [(name, pa.list_(pa.string())) for name in ("findings", "labels")]
    + [(name, pa.float64()) for name in ("age", "width", "height", *STATISTICS)]
)


class SourceFacts(BaseModel, frozen=True):
    layout: str
    external: bool
    records: tuple[str, ...]  # The classes that it has a word for. Of the others it says nothing.

    @classmethod
    def of(cls, layout: str, rows: pd.DataFrame, external: bool) -> "SourceFacts":
        records = sorted({name for labels in set(rows["labels"]) for name in labels})
        return cls(layout=layout, external=external, records=records)


class Header(BaseModel, frozen=True):
    format: int = FORMAT
    data_version: str
    classes: tuple[str, ...]
    multi_label: bool
    sources: dict[str, SourceFacts]


@dataclass(frozen=True)
class Manifest:
    header: Header
    rows: pd.DataFrame

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        table = pq.read_table(folder / "manifest.parquet")
        header = Header.model_validate_json(table.schema.metadata[b"cxrflow"])
        require_format("the manifest", header.format, FORMAT)
        return cls(header, table.to_pandas())

    def write(self, folder: Path) -> None:
        table = pa.Table.from_pandas(self.rows, SCHEMA, preserve_index=False)
        metadata = {"cxrflow": self.header.model_dump_json()}
        pq.write_table(table.replace_schema_metadata(metadata), folder / "manifest.parquet")

    def used(self, *splits: str) -> pd.DataFrame:
        """The images of `splits`, or of every split, in an order that depends on their content alone."""
        rows = self.rows[self.rows["split"].isin(splits or (*SPLITS, EXTERNAL))]
        return rows.sort_values("hash", ignore_index=True, kind="stable")

    def targets(self, rows: pd.DataFrame) -> NDArray[np.float32]:
        """Images by classes: 1, 0, or NaN where a source does not record that finding."""
        classes = self.header.classes
        targets = np.array([[name in labels for name in classes] for labels in map(set, rows["labels"])], np.float32)
        targets = targets.reshape(len(rows), len(classes))
        if self.header.multi_label:
            for name, source in self.header.sources.items():
                targets[np.ix_(rows["source"].eq(name), ~np.isin(classes, source.records))] = np.nan
        return targets

    def summary(self) -> dict[str, dict[str, Any]]:
        summary = {}
        for name, source in self.header.sources.items():
            rows = self.rows[self.rows["source"] == name]
            used = rows[rows["left_out"].isna()]
            summary[name] = {
                "layout": source.layout,
                "external": source.external,
                "images": len(used),
                "patients": used["patient"].nunique(),
                "without_patient_id": int(used["patient"].isna().sum()),
                "labels": dict(Counter(label for labels in used["labels"] for label in labels).most_common()),
                "left_out": dict(Counter(rows["left_out"].dropna()).most_common()),
            }
        return summary
