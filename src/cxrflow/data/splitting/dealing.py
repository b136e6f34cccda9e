"""Folds that are dealt afresh, for cross-validation and for calibration. None is in the record of splits."""

from collections.abc import Collection, Iterator

import pandas as pd

from cxrflow.data import reasons
from cxrflow.data.manifest import Fold
from cxrflow.data.splitting.chosen import sites_of
from cxrflow.errors import CxrflowError
from cxrflow.recipes.schema import Split

SMALL_SITES = "(small sites)"


def deal(rows: pd.DataFrame, hands: int) -> pd.Series:
    """A number under `hands` for each row. A group stays whole, and each source's classes are spread evenly."""
    labels = rows[["group", "source", "labels"]].explode("labels").fillna({"labels": ""})
    labels["count"] = labels.groupby(["source", "labels"])["group"].transform("size")
    # A group goes by its rarest label. Its name is a hash, so that order is a seeded shuffle.
    order = labels.sort_values(["count", "source", "labels", "group"])["group"].drop_duplicates()
    return rows["group"].map(pd.Series(range(len(order)), order) % hands)


def by_patient(rows: pd.DataFrame, folds: int) -> dict[str, pd.Series]:
    """Each fold's name, and whether it holds out each row."""
    if (groups := rows["group"].nunique()) < folds:
        raise CxrflowError(f"{folds} folds need as many patient groups, and there are {groups}")
    dealt = deal(rows, folds)
    return {str(number + 1): dealt == number for number in range(folds)}


def by_site(rows: pd.DataFrame, fewest: int) -> dict[str, pd.Series]:
    """Sites of under `fewest` groups are held out together. A site of stand-ins and no real image has no fold."""
    sites = sites_of(rows)
    sites = sites.mask(rows["group"].groupby(sites).transform("nunique") < fewest, SMALL_SITES)
    if sites.nunique() < 2:
        raise CxrflowError(
            f"leaving a site out takes two sites of {fewest} patient groups: add a 'site' column to the label table, "
            "or another source"
        )
    return {name: sites == name for name in sorted(set(sites[~rows["stand_in"]]))}


def holding_out(fold: Fold, rows: pd.DataFrame, held: dict[str, pd.Series], split: Split) -> Iterator[tuple[str, Fold]]:
    """`rows` are some of `fold.rows`. A patient who was also seen at the held-out site is not trained on."""
    for name, tested in held.items():
        others = rows[~rows["group"].isin(rows.loc[tested, "group"])]
        validates = deal(others, max(2, round((1 - split.test) / split.validation))) == 0
        splits = validates.map({True: "validation", False: "train"}).reindex(rows.index).mask(tested, "test")
        yield name, _with_splits(fold, splits)


def for_calibration(fold: Fold, learned: Collection[str], given: bool) -> Fold:
    """The groups that a model has not `learned` from: half to calibrate on, as `train`, and half to test.

    With `given`, a test split that the source gives is honoured, unless it leaves nothing to calibrate on.
    """
    rows = fold.rows[fold.rows["split"].notna() & ~fold.rows["group"].isin(learned)]
    tested = rows["split"].eq("test")
    if not given or not rows["given"].eq("test").any() or tested.all():
        tested = deal(rows, 2) == 0
    return _with_splits(fold, tested.map({True: "test", False: "train"}))


def _with_splits(fold: Fold, splits: pd.Series) -> Fold:
    splits = splits.reindex(fold.rows.index).astype("str")
    left_out = fold.rows["left_out"].mask(fold.rows["left_out"].isna() & splits.isna(), reasons.OVERLAP)
    return Fold(fold.header, fold.rows.assign(split=splits, left_out=left_out))
