"""A test split that the recipe chooses: later studies, or whole hospitals. It is then treated as a given split."""

import pandas as pd

from cxrflow.data.sources.dates import on_or_after
from cxrflow.errors import CxrflowError
from cxrflow.imaging.details import pseudonym
from cxrflow.recipes.schema import Recipe


def choose_test(rows: pd.DataFrame, recipe: Recipe, key: bytes) -> pd.DataFrame:
    """Sets `given`, and `undated` for the images that train because their date is unknown."""
    split, ours = recipe.split, ~rows["external"] & rows["left_out"].isna()
    honoured = [source.name for source in recipe.sources if source.given_split and split.given]
    if (givers := rows.loc[ours & rows["given"].eq("test") & rows["source"].isin(honoured), "source"]).size:
        raise CxrflowError(
            f"source {givers.iloc[0]} gives a test split, and the recipe chooses another: set split.given=false"
        )
    later = pd.Series(None, rows.index, "boolean")
    for name, dates in rows.loc[ours, "date"].groupby(rows["source"]) if split.test_from else ():
        assert split.test_from
        try:
            later[dates.index] = dates.map(on_or_after(dates.dropna(), split.test_from)).astype("boolean")
        except CxrflowError as error:
            raise CxrflowError(f"source {name}: {error}") from error
    if split.test_from and not later.any():
        cause = "no study is of that day or later" if later.count() else "no table or DICOM tag gives a study date"
        raise CxrflowError(f"split.test_from is {split.test_from}, but {cause}")

    tested = later.fillna(False).astype(bool)
    for site in split.test_sites:
        names = {site.strip().casefold(), pseudonym(site.strip(), key)}
        there = ours & (rows["site"].str.casefold().isin(names) | rows["source"].str.casefold().isin(names))
        if not there.any():
            known = sites_of(rows[ours]).value_counts().index[:12]
            raise CxrflowError(f"split.test_sites: no image is from '{site}' (the sites are {', '.join(known)})")
        tested |= there
    given = tested.map({True: "test", False: "train"}).where(ours)
    return rows.assign(given=given, undated=ours & ~tested & later.isna() & bool(split.test_from))


def sites_of(rows: pd.DataFrame) -> pd.Series:
    """A source that names no hospital counts as one, and so do `North` and `NORTH`."""
    sites = rows["site"].fillna(rows["source"]).astype("str")
    return sites.groupby(sites.str.casefold()).transform("first")
