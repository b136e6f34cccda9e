"""Patients and copies of one exposure form a group. Its name is a hash, and so is its first position."""

import hashlib

import numpy as np
import pandas as pd

from cxrflow.data.splitting.duplicates import components

_DIGITS = 13


def anchors(rows: pd.DataFrame) -> pd.Series:
    """What ties rows together: one entry for each row's image and one for its patient, indexed by row."""
    return pd.concat(
        ["patient:" + rows["patient"].dropna().astype("str"), "image:" + rows["hash"].dropna().astype("str")]
    )


def group_names(rows: pd.DataFrame) -> pd.Series:
    """Equal for rows that a `patient`, a `hash` or an `exposure` joins, directly or through other rows."""
    ties = anchors(rows)
    links = pd.concat([ties, "exposure:" + rows["exposure"].astype("str")])
    codes, names = pd.factorize(links)
    ends = np.column_stack([rows.index.get_indexer(links.index), len(rows) + codes])
    number = pd.Series(components(len(rows) + len(names), ends)[: len(rows)], rows.index)
    table = pd.DataFrame({"anchor": ties.to_numpy(), "number": number.loc[ties.index].to_numpy()})
    # "patient:" sorts after "image:". A patient outlasts any one image, so it names the group where it can.
    founders = table.sort_values("anchor").groupby("number")["anchor"].last()
    return number.map(named_after(founders)).astype("str")


def named_after(founders: pd.Series) -> pd.Series:
    return founders.map(lambda text: hashlib.sha256(text.encode()).hexdigest()[:_DIGITS])


def hashed_positions(names: pd.Series) -> pd.Series:
    """Spread evenly from 0 to 1."""
    return names.map(lambda digits: int(digits, 16) / 16**_DIGITS).astype(float)
