"""The manifest: a Parquet table with a row for each image, and the only interface to the data."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray
from pydantic import BaseModel

from cxrflow.data import reasons
from cxrflow.files import require_format
from cxrflow.imaging.statistics import STATISTICS
from cxrflow.recipes.labels import NORMAL, UNRECORDED

FORMAT = 2
SPLITS = ("train", "validation", "test")
EXTERNAL = "external"

_TEXT = ("source", "file", "hash", "patient", "group", "view", "sex", "site", "split", "left_out", "detail")
SCHEMA = pa.schema(
    [(name, pa.string()) for name in (*_TEXT, "moved_from", "given")]
    + [(name, pa.list_(pa.string())) for name in ("findings", "labels", "unknown")]
    + [(name, pa.float64()) for name in ("age", "width", "height", *STATISTICS, "position")]
    + [("by_study", pa.bool_())]  # `patient` holds a study's UID, for want of an id.
    + [("republished", pa.bool_())]
    + [("stand_in", pa.bool_())]  # Its own label only stands in for a class, so it is no evidence for that class.
)
_SINCE_FORMAT_2 = {"given": None, "position": np.nan, "by_study": False, "republished": False, "stand_in": False}


class SourceFacts(BaseModel, frozen=True):
    layout: str
    external: bool
    records: tuple[str, ...]  # The classes that it has a word for. Of the others it says nothing.
    placeholders: int = 0  # Images whose patient id was set aside as a placeholder.
    undated: int = 0  # Images that `split.test_from` could not place.

    @classmethod
    def of(cls, layout: str, rows: pd.DataFrame, external: bool) -> "SourceFacts":
        records = sorted({name for labels in {*rows["labels"], *rows["absent"]} for name in labels})
        return cls(layout=layout, external=external, records=records, placeholders=rows["placeholder"].sum())


class Header(BaseModel, frozen=True):
    format: int = FORMAT
    data_version: str
    classes: tuple[str, ...]
    multi_label: bool
    sources: dict[str, SourceFacts]


@dataclass(frozen=True)
class Manifest:
    """Every file of some sources, with its labels and its group, or the reason that it is left out."""

    header: Header
    rows: pd.DataFrame

    @classmethod
    def read(cls, folder: Path) -> Self:
        table = pq.read_table(folder / "manifest.parquet")
        header = Header.model_validate_json(table.schema.metadata[b"cxrflow"])
        require_format("the manifest", header.format, FORMAT)
        rows = table.to_pandas()
        return cls(header, rows.assign(**_SINCE_FORMAT_2, unknown=[()] * len(rows)) if header.format == 1 else rows)

    def write(self, folder: Path) -> None:
        table = pa.Table.from_pandas(self.rows, SCHEMA, preserve_index=False)
        metadata = {"cxrflow": self.header.model_copy(update={"format": FORMAT}).model_dump_json()}
        pq.write_table(table.replace_schema_metadata(metadata), folder / "manifest.parquet")

    def usable(self) -> pd.DataFrame:
        """The images that are not left out, in an order that depends on their content alone."""
        return self.rows[self.rows["left_out"].isna()].sort_values("hash", ignore_index=True, kind="stable")

    def is_external(self, rows: pd.DataFrame) -> pd.Series:
        return rows["source"].isin([name for name, source in self.header.sources.items() if source.external])

    def targets(self, rows: pd.DataFrame) -> NDArray[np.float32]:
        """Images by classes: 1, 0, or NaN where a source does not record that finding, or is unsure of it."""
        classes = self.header.classes
        targets = np.array([[name in labels for name in classes] for labels in map(set, rows["labels"])], np.float32)
        targets = targets.reshape(len(rows), len(classes))
        if self.header.multi_label:
            normal = np.array([list(findings) == [NORMAL] for findings in rows["findings"]], bool)
            if NORMAL in classes:
                normal |= targets[:, classes.index(NORMAL)] == 1
            for at, unknown in enumerate(rows["unknown"]):
                if len(unknown):
                    targets[at, [name in unknown for name in classes]] = np.nan
                    normal[at] &= UNRECORDED not in unknown
            for name, source in self.header.sources.items():
                # A normal image has no finding at all, whichever ones its source has words for.
                unknown = rows["source"].eq(name).to_numpy(bool) & ~normal
                targets[np.ix_(unknown, ~np.isin(classes, source.records))] = np.nan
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
                "patients": used.loc[~used["by_study"], "patient"].nunique(),
                "without_patient_id": int((used["patient"].isna() | used["by_study"]).sum()),
                "split_by_study": int(used["by_study"].sum()),
                "splits": {split: int(used["split"].eq(split).sum()) for split in SPLITS},
                "labels": _counts(used.loc[~used["stand_in"], "labels"]),
                "stand_ins": _counts(used.loc[used["stand_in"], "labels"]),
                "left_out": dict(Counter(rows["left_out"].dropna()).most_common()),
            }
        return summary


class Fold(Manifest):
    """A manifest in which every image that is used has a split."""

    def used(self, *splits: str) -> pd.DataFrame:
        rows = self.usable()
        return rows[rows["split"].isin(splits)].reset_index(drop=True) if splits else rows

    def learned_from(self) -> pd.DataFrame:
        """Every row of the training and validation groups, copies included."""
        return self.rows[self.rows["group"].isin(self.used("train", "validation")["group"])]

    def wrong_kind(self) -> pd.DataFrame:
        """Laterals, CT slices and other body parts. Those of external sources, and a third of the other groups,
        are `held_out` to test the guard.
        """
        rows = self.rows
        frontal = rows.loc[~rows["left_out"].isin(reasons.WRONG_KIND), "hash"]  # The same picture with a wrong tag.
        rows = rows[rows["left_out"].isin(reasons.WRONG_KIND) & rows["group"].notna() & ~rows["hash"].isin(frontal)]
        rows = rows.drop_duplicates("hash").sort_values("hash", ignore_index=True)
        third = rows["group"].map(lambda group: int(group, 16) % 3 == 0).astype(bool)
        return rows.assign(held_out=third | self.is_external(rows))


def _counts(labels: pd.Series) -> dict[str, int]:
    return dict(Counter(name for names in labels for name in names).most_common())


def leave_out(rows: pd.DataFrame, which: pd.Series, reason: str, detail: pd.Series | None = None) -> None:
    """The first reason stands, with its detail."""
    newly = rows["left_out"].isna() & which
    rows.loc[newly, "left_out"] = reason
    if detail is not None:
        rows["detail"] = rows["detail"].astype("str").mask(newly, detail.astype("str").reindex(rows.index))
