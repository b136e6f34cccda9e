"""From a manifest to a fold.

A group has a position between 0 and 1, and a recipe cuts that range into train, validation and test, in this order.
When groups join, the lowest position wins. A split that a source gives comes before the position. One rule comes
before both: what has been trained on never becomes a test image.
"""

from collections.abc import Collection

import pandas as pd

from cxrflow.data import reasons
from cxrflow.data.manifest import EXTERNAL, SPLITS, Fold, Manifest, leave_out
from cxrflow.data.splitting.groups import anchors, hashed_positions, named_after
from cxrflow.errors import CxrflowError
from cxrflow.recipes.schema import Recipe, Split

# Whether a patient or an image has been learned from. PERHAPS: only if its position lies outside the test split.
NO, PERHAPS, YES = 0, 1, 2


def no_placements() -> pd.DataFrame:
    return pd.DataFrame({"position": [], "learned": []}, pd.Index([], dtype="str")).astype({"learned": "int8"})


def make_fold(manifest: Manifest, recipe: Recipe | None, earlier: pd.DataFrame | None = None) -> Fold:
    """`earlier` is the `placements` of the folds that have been trained on."""
    fractions, rows = recipe.split if recipe else Split(), manifest.rows
    grouped, external = rows[rows["group"].notna()], manifest.is_external(rows)
    given = _given(grouped, recipe.split_givers) if recipe else grouped["given"].where(grouped["given"].isin(SPLITS))
    placed = _place(grouped, given, fractions, no_placements() if earlier is None else earlier)
    rows = rows.assign(**placed[["position", "split", "moved_from"]])

    _leave_out_untestable(rows, given, placed["split"])
    trained_on = rows.loc[rows["left_out"].isna() & ~external, "group"]
    leave_out(rows, external & rows["group"].isin(trained_on), reasons.OVERLAP)
    used = rows["left_out"].isna()
    rows["split"] = rows["split"].mask(external, EXTERNAL).where(used)
    rows["moved_from"] = rows["moved_from"].where(used & ~external)
    if fractions.by == "image":
        return Fold(manifest.header, _by_image(rows, external, fractions))
    kept_from_test = used & ~external & rows.index.isin(placed.index[placed["kept_from_test"]])
    rows.loc[kept_from_test, "detail"] = reasons.TRAINED_BEFORE
    return Fold(manifest.header, rows)


def placements(fold: Fold) -> pd.DataFrame:
    """The `position` of each patient and image, and whether a model of this fold has `learned` from it."""
    rows = fold.rows[fold.rows["position"].notna()]
    learned = rows["group"].isin(fold.learned_from()["group"]).map({False: NO, True: YES}).astype("int8")
    ties = anchors(rows)
    table = pd.DataFrame({"position": rows["position"], "learned": learned}).loc[ties.index].set_axis(ties.to_numpy())
    return table[~table.index.duplicated()]


def cut(positions: pd.Series, fractions: Split) -> pd.Series:
    edges = [0, 1 - fractions.test - fractions.validation, 1 - fractions.test, 1]
    return pd.cut(positions, edges, right=False, labels=SPLITS).astype("str")


def _given(rows: pd.DataFrame, honoured: Collection[str]) -> pd.Series:
    given = rows["given"].astype("str").where(rows["source"].isin(honoured))
    if not (unclear := rows[given.notna() & ~given.isin(SPLITS)]).empty:
        source, word = unclear.iloc[0][["source", "given"]]
        raise CxrflowError(
            f"source {source}: its split column says '{word[:40]}', which is not train, validation or test: correct "
            "it, rename the column, or set split.given=false"
        )
    return given


def _place(rows: pd.DataFrame, given: pd.Series, fractions: Split, earlier: pd.DataFrame) -> pd.DataFrame:
    labelled = rows["left_out"].fillna(reasons.DUPLICATE).eq(reasons.DUPLICATE)  # A contest's test folder is not.

    def in_group(flags: pd.Series) -> pd.Series:
        return rows["group"].isin(rows.loc[flags, "group"])

    def source_gives(split: str) -> pd.Series:
        return rows["source"].isin(rows.loc[given.eq(split) & labelled, "source"])

    ties = anchors(rows)
    known = earlier.reindex(ties).set_axis(ties.index)
    was = cut(known["position"], fractions)
    known["learned"] = known["learned"].eq(YES) | (known["learned"].eq(PERHAPS) & was.ne("test"))
    of_row = known.groupby(level=0).agg({"position": "min", "learned": "any"}).reindex(rows.index)
    position = of_row["position"].groupby(rows["group"]).transform("min").fillna(hashed_positions(rows["group"]))
    learned, (train, validation, test) = in_group(of_row["learned"]), (in_group(given.eq(split)) for split in SPLITS)

    # A source that gives a test or a validation split gives all of it. What it does not give is drawn from training.
    drawn = cut(position, fractions)
    drawn = drawn.mask(drawn.eq("test") & (in_group(source_gives("test")) | fractions.chooses_test), "train")
    drawn = drawn.mask(drawn.eq("validation") & in_group(given.eq("train") & source_gives("validation")), "train")
    wanted = drawn.mask(test & ~train, "test").mask(validation & ~train, "validation")
    kept_from_test = wanted.eq("test") & learned
    split = wanted.mask(kept_from_test, "train")

    before = was[ties.str.startswith("image:").to_numpy(bool)].reindex(rows.index)
    joined = before.where(before.ne(cut(position, fractions)) & before.ne(split) & ~(train | validation | test))
    moved_from = joined.mask(given.eq("validation") & split.eq("train"), "validation")
    return pd.DataFrame(
        {"position": position, "split": split, "moved_from": moved_from, "kept_from_test": kept_from_test}
    )


def _leave_out_untestable(rows: pd.DataFrame, given: pd.Series, split: pd.Series) -> None:
    """A given test image whose group is not tested. A copy among these gets the reason that matters."""
    refused = split.index[given.eq("test") & split.ne("test")]
    refused = refused[rows.loc[refused, "left_out"].fillna(reasons.DUPLICATE) == reasons.DUPLICATE]
    learned = rows.loc[given.index[given.isin(SPLITS[:2])]]
    partner = learned.groupby("group")["file"].first().reindex(rows.loc[refused, "group"])
    rows.loc[refused, "left_out"] = [reasons.OVERLAP if known else reasons.TRAINED_BEFORE for known in partner.notna()]
    rows.loc[refused, "detail"] = ("the same patient or picture as " + partner.astype("str")).to_numpy()


def _by_image(rows: pd.DataFrame, external: pd.Series, fractions: Split) -> pd.DataFrame:
    """The papers' way, which is here to check their claims: copies are kept, and each file is a group of its own.

    Such a fold is never evidence, so it has no positions to record. External sources stay as they are.
    """
    kept = rows["left_out"].isna() | rows["left_out"].isin([reasons.DUPLICATE, reasons.CONFLICT])
    used = kept & ~external & rows["hash"].notna()  # An archive's second copy of itself was never read.
    groups = named_after(rows.loc[used, "file"])
    rows.loc[used, ["left_out", "moved_from"]] = None
    rows.loc[used, "group"] = groups
    rows.loc[used, "split"] = cut(hashed_positions(groups), fractions)
    return rows.assign(position=float("nan"))
