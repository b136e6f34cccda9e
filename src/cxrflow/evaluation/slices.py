"""The same metrics for each source, site, view, sex and age band."""

from collections.abc import Iterator

import pandas as pd
from pydantic import BaseModel

from cxrflow.evaluation.bootstrap import MIN_GROUPS, Resamples
from cxrflow.evaluation.metrics import Estimate, Scored, Statistics, overall_estimate
from cxrflow.inference.calibration import Flags

_AGES = {"under 18": 18, "18 to 39": 40, "40 to 59": 60, "60 to 79": 80, "80 and over": 200}


class Slice(BaseModel, frozen=True):
    name: str
    images: int
    groups: int
    accuracy: Estimate | None
    balanced_accuracy: Estimate | None
    roc_auc: Estimate | None


def age_bands(rows: pd.DataFrame) -> pd.Series:
    return pd.cut(rows["age"], [0, *_AGES.values()], right=False, labels=list(_AGES))


def slice_members(rows: pd.DataFrame) -> Iterator[tuple[str, Flags]]:
    """Sites too small to judge are pooled: a collection of case reports has a hundred of them."""
    small = rows.groupby("site")["group"].transform("nunique") < MIN_GROUPS
    columns = {
        "source": rows["source"],
        "site": rows["site"].mask(small, "(small sites)"),
        "view": rows["view"],
        "sex": rows["sex"],
        "age": age_bands(rows),
    }
    for kind, column in columns.items():
        for value in column.dropna().sort_values().unique():
            yield f"{kind} {value}", column.eq(value).to_numpy(bool)


def measure_slices(rows: pd.DataFrame, scored: Scored) -> list[Slice]:
    slices = []
    for name, members in slice_members(rows):
        groups = rows["group"][members]
        statistics = Statistics(scored[members], Resamples(groups))
        values = {key: overall_estimate(statistics, key) for key in ("accuracy", "balanced_accuracy", "roc_auc")}
        slices.append(Slice(name=name, images=len(groups), groups=groups.nunique(), **values))
    return slices
