"""A model's record as it stands: each answer once, beside the latest of its labels."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from cxrflow.data.sources.patients import identify_patients
from cxrflow.data.splitting.groups import group_names
from cxrflow.evaluation.metrics import Scored
from cxrflow.inference.calibration import Flags
from cxrflow.monitoring.parts import Parts
from cxrflow.monitoring.record import FEEDBACK, LABELS, Record

_DETAILS = ("view", "sex", "site", "age")


@dataclass
class History:
    record: Record
    answers: pd.DataFrame  # Refusals too, the oldest first.
    labels: pd.DataFrame  # All that were ever given, the oldest first.
    damaged: list[str]

    @classmethod
    def read(cls, record: Record) -> "History":
        (answers, some), (labels, others) = _read(record.answers), _read(record.labels)
        return cls(record, answers.drop_duplicates(["id", "shadow"], ignore_index=True), labels, some + others)

    def add_labels(self, source: str, labels: pd.DataFrame) -> int:
        """Only those that are news. An old export, or a label that is no class, must not overrule feedback."""
        latest = self.labels.drop_duplicates("id", keep="last")
        columns = latest["id"], map(tuple, latest["present"].tolist()), map(tuple, latest["absent"].tolist())
        standing = set(zip(*columns, strict=True))
        corrected = set(latest.loc[latest["source"] == FEEDBACK, "id"])
        heard = set(zip(self.labels["id"], self.labels["said"], strict=True))

        def is_news(row: dict[str, Any]) -> bool:
            if row["id"] in corrected:
                return row["usable"] and (row["id"], row["said"]) not in heard
            return (row["id"], row["present"], row["absent"]) not in standing

        rows = labels.astype(object).where(labels.notna(), None).assign(source=source, time=datetime.now(UTC))
        new = list(filter(is_news, rows.to_dict("records")))
        self.record.labels.add(new)
        self.labels = pd.concat([self.labels, _frame(pa.Table.from_pylist(new, LABELS))], ignore_index=True)
        return len(new)

    def joined(self) -> pd.DataFrame:
        """The answers, each with its label if it has one, and with a `group` for its patient if so."""
        latest = self.labels.drop_duplicates("id", keep="last").set_index("id")
        rows = self.answers.join(latest[["source", "present", "absent"]], on="id")
        # What an export has said of the patient holds, whichever label came last.
        told = (
            self.labels.groupby("id")[["patient", "image", *_DETAILS]].last().reindex(rows["id"]).set_axis(rows.index)
        )
        rows = rows.assign(**{name: told[name].fillna(rows[name]) for name in _DETAILS})
        rows = rows.assign(listed_patient=told["patient"], image=told["image"])
        return rows.assign(group=_groups(rows[rows["refusal"].isna()]))


def _read(parts: Parts) -> tuple[pd.DataFrame, list[str]]:
    table, damaged = parts.read()
    return _frame(table.sort_by("time")), damaged


def _frame(table: pa.Table) -> pd.DataFrame:
    return table.to_pandas(types_mapper=lambda kind: pd.ArrowDtype(kind) if pa.types.is_list(kind) else None)


def _groups(rows: pd.DataFrame) -> pd.Series:
    """As for training data: an id that a whole export shares is no patient, and one picture is one patient's."""
    if not (labelled := rows["source"].notna()).any():
        return pd.Series(None, rows.index, "str")
    studies = rows["study"].fillna(rows["picture"])
    candidates = {"listed_id": rows["listed_patient"], "tagged_id": rows["patient"], "study": studies}
    known = pd.DataFrame({"export": "", "namespace": "", "hash": rows["picture"], **candidates})
    people = identify_patients(known.assign(folder=pd.Series(None, rows.index, "str")))[labelled]
    return group_names(people.assign(exposure=people["hash"]))


def scored_of(rows: pd.DataFrame, classes: tuple[str, ...], renamed: Mapping[str, str]) -> Scored:
    """Labelled answers of one version, in the order of `classes`. `renamed` is its recipe's `labels`."""

    def flags(column: str, words: Mapping[str, str]) -> Flags:
        meant = ({words.get(name, name) for name in names} for names in rows[column].tolist())
        return np.array([[name in names for name in classes] for names in meant], bool).reshape(len(rows), len(classes))

    multi_label, present = bool(rows["multi_label"].any()), flags("present", renamed)
    targets = np.where(present | flags("absent", renamed) | (not multi_label), present, np.nan)
    order = [list(rows["classes"].iloc[0]).index(name) for name in classes] if len(rows) else slice(None)
    probabilities = np.array(rows["probabilities"].tolist()).reshape(len(rows), len(classes))[:, order]
    return Scored(targets, probabilities, flags("called", {}), multi_label)


def judgeable(scored: Scored) -> Flags:
    """A label may name none of a version's classes or, of exclusive ones, several."""
    return np.asarray(scored.known.any(axis=1) if scored.multi_label else scored.targets.sum(axis=1) == 1)
