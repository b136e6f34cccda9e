"""The Great Expectations suite on a fold. Its messages count files and never name them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd
from pydantic import BaseModel

from cxrflow.data import reasons
from cxrflow.data.manifest import EXTERNAL, SCHEMA, SPLITS, Fold
from cxrflow.data.splitting.groups import anchors
from cxrflow.errors import first_few
from cxrflow.imaging.statistics import BLANK_BELOW, SHIFTED, STATISTICS, Histogram
from cxrflow.recipes.schema import Checks, Recipe

FEW_BAD_FILES = 3  # This many unreadable files never stop a run, however small the source.
SMALL_SIDE = 64

# A count in the table of sources, and what is said where it is above zero.
_NOTES_ON_SOURCES = {
    "anonymous": "source {source} has no patient ids for {anonymous} images, so one patient may lie in two splits",
    "by_study": (
        "source {source} has no patient ids for {by_study} images: they are split by study, so one patient may lie "
        "in two splits"
    ),
    "placeholders": (
        "source {source}: the patient id of {placeholders} images is taken for a placeholder, because too many "
        "studies share it"
    ),
    "undated": "source {source}: {undated} images have no date that places them, so they are not tested on",
    "ignored": "source {source} gives a split for {ignored} images, and this recipe makes its own",
    "unclear": "source {source}: the split column of {unclear} images is not train, validation or test",
    "on_both_sides": (
        "source {source}: {on_both_sides} of its test images are left out, because their patient or a copy is also "
        "in training or validation; left-out.csv names them"
    ),
    "trained_before": (
        "source {source}: {trained_before} images are kept out of the test split, because this workspace has "
        "already trained on them or their patient; to test on them, use a new workspace, or delete "
        ".cxrflow/splits.parquet"
    ),
    "moved": "source {source}: {moved} images moved towards training, because a patient or a copy joins them to it",
    "conflicts": "source {source}: {conflicts} files have conflicting labels",
}


class Validation(BaseModel, frozen=True):
    checked: int
    problems: list[str]  # These stop a run.
    notes: list[str]

    def summary(self) -> str:
        return first_few(self.problems)


@dataclass(frozen=True)
class _Rule:
    """An expectation on one of the tables. `says` is filled in from each row that breaks it."""

    table: str
    expectation: Any
    says: str
    stops: bool = True


def check_fold(
    fold: Fold, recipe: Recipe | None, champion: Mapping[str, Histogram] | None = None, version: int | None = None
) -> Validation:
    """Without a recipe there are no classes to size. `champion` is the training reference of that `version`."""
    from great_expectations import expectations as expect

    schema = _Rule(
        "all", expect.ExpectTableColumnsToMatchSet(column_set=SCHEMA.names), "the manifest's columns are wrong"
    )
    if (validation := _run([schema], {"all": fold.rows})).problems:
        return validation
    tables = {
        "all": fold.rows,
        "used": fold.used().drop(columns=["findings", "labels", "unknown"]),
        "labels": fold.used()[["labels"]].explode("labels").dropna().reset_index(drop=True),
        "sources": _sources(fold, recipe),
        "classes": _classes(fold, recipe),
        "splits": _splits(fold),
        "ties": _ties(fold),
        "shift": _shift(fold, champion or {}).assign(version=version),
    }
    return _run([schema, *_rules(fold, recipe)], tables)


def _rules(fold: Fold, recipe: Recipe | None) -> Iterator[_Rule]:
    from great_expectations import expectations as expect

    def between(column: str, low: float | None = None, high: float | None = None) -> Any:
        return expect.ExpectColumnValuesToBeBetween(column=column, min_value=low, max_value=high)

    def among(column: str, values: tuple[str, ...]) -> Any:
        return expect.ExpectColumnValuesToBeInSet(column=column, value_set=list(values))

    yield _Rule("sources", between("rows", 1), "source {source} is empty, or its label table has only a header")
    yield _Rule(
        "sources",
        between("excess", high=0),
        "source {source}: {unreadable} of {files} images are unreadable, over the limit of {limit:.0%}",
    )
    yield _Rule("sources", between("usable", 1), "source {source} has no usable image ({left_out})")
    by_patient = not recipe or recipe.split.by == "patient"
    sized = by_patient and bool(recipe and recipe.checks.min_per_class)
    # A note goes to MLflow, so only a problem may quote the sources' own labels.
    absent = "class {label} has no images" + "; the sources have: {found}" * sized
    yield _Rule("classes", between("total", 1), absent, sized)
    if recipe and sized:
        yield _Rule(
            "classes",
            between("images", recipe.checks.min_per_class),
            "class {label} has {images} images in the {split} split and needs {needed}: add patients{or_else} "
            "(it has {total} images in {groups} patient groups)",
        )
    elif recipe:
        yield _Rule("splits", between("classes", 2), "the {split} split has images of {classes} classes: add patients")
    if by_patient:
        yield _Rule("used", expect.ExpectColumnValuesToBeUnique(column="hash"), "an image is used twice")
        yield _Rule("ties", between("splits", high=1), "a patient or an image lies in more than one split")
    for column in "hash", "group", "source":
        yield _Rule("used", expect.ExpectColumnValuesToNotBeNull(column=column), f"an image has no {column}")
    yield _Rule("labels", among("labels", fold.header.classes), "{labels} is not a class")
    yield _Rule("used", among("view", ("PA", "AP")), "source {source} has an image that is not frontal")
    yield _Rule("used", among("sex", ("F", "M")), "source {source} has a sex that is neither F nor M")
    yield _Rule("used", between("age", 0, 120), "source {source} has an impossible age")
    yield _Rule("used", between("contrast", BLANK_BELOW), "source {source} has a blank image")

    for column in "width", "height":
        yield _Rule(
            "used", between(column, SMALL_SIDE), f"source {{source}} has images under {SMALL_SIDE} pixels", False
        )
    yield _Rule("used", between("brightness", 10, 245), "source {source} has nearly black or white images", False)
    for column, says in _NOTES_ON_SOURCES.items():
        yield _Rule("sources", between(column, high=0), says, False)
    yield _Rule("sources", between("spare", 1), "external source {source} has no usable image ({left_out})", False)
    yield _Rule(
        "shift",
        between("index", high=SHIFTED),
        "the images' {statistic} has shifted from the champion's training data "
        "(version {version}; stability index {index:.2f})",
        False,
    )


def _run(rules: list[_Rule], tables: Mapping[str, pd.DataFrame]) -> Validation:
    import great_expectations as gx
    from great_expectations.data_context.types.base import ProgressBarsConfig

    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    frames = context.data_sources.add_pandas("manifest")
    broken: dict[int, list[str]] = {}
    for name, table in tables.items():
        suite = gx.ExpectationSuite(name)
        for number, rule in enumerate(rules):
            if rule.table == name:
                rule.expectation.meta = {"rule": number}
                suite.add_expectation(rule.expectation)
        if table.empty and name != "all":
            continue  # Checks on rows pass on an empty table. The sources and classes tables catch that.
        definition = frames.add_dataframe_asset(name).add_batch_definition_whole_dataframe(name)
        outcome = definition.get_batch({"dataframe": table}).validate(suite, result_format="COMPLETE")
        for result in outcome.results:
            if not result.success:
                number = result.expectation_config.meta["rule"]
                rows = table.loc[result.result.get("unexpected_index_list", [])].to_dict("records")
                broken[number] = [rules[number].says.format(**row) for row in rows] or [rules[number].says]

    def texts(stops: bool) -> list[str]:
        said = (text for number in sorted(broken) if rules[number].stops == stops for text in broken[number])
        return list(dict.fromkeys(said))

    return Validation(checked=len(rules), problems=texts(True), notes=texts(False))


def _sources(fold: Fold, recipe: Recipe | None) -> pd.DataFrame:
    checks, records = recipe.checks if recipe else Checks(), []
    for name, source in fold.summary().items():
        rows = fold.rows[fold.rows["source"] == name]
        kept_from_test = rows["split"].notna() & rows["detail"].eq(reasons.TRAINED_BEFORE)
        ignores_split = recipe and name not in recipe.split_givers and not source["external"]
        left_out, images = source["left_out"], source["images"]
        files = images + sum(
            count
            for reason, count in left_out.items()
            if reason not in (reasons.MISSING, reasons.NOT_IMAGE, reasons.MASK)
        )
        unreadable = left_out.get(reasons.UNREADABLE, 0) + left_out.get(reasons.BLANK, 0)
        listed = (rows["findings"].map(len).gt(0) | ~rows["left_out"].isin([reasons.NO_ROW, reasons.NOT_IMAGE])).sum()
        # Copies of another source's images are in use, through that source.
        usable = images + left_out.get(reasons.DUPLICATE, 0)
        records.append(
            {
                "source": name,
                "rows": listed,
                "files": files,
                "unreadable": unreadable,
                "limit": checks.max_unreadable,
                "excess": unreadable - max(FEW_BAD_FILES, checks.max_unreadable * files),
                "usable": None if source["external"] or not listed else usable,
                "spare": images if source["external"] else None,
                "anonymous": source["without_patient_id"] - source["split_by_study"],
                "by_study": source["split_by_study"],
                "placeholders": fold.header.sources[name].placeholders,
                "undated": fold.header.sources[name].undated,
                "ignored": rows["given"].count() if ignores_split else 0,
                "unclear": 0 if recipe else (~rows["given"].dropna().isin(SPLITS)).sum(),
                "on_both_sides": 0 if source["external"] else left_out.get(reasons.OVERLAP, 0),
                "trained_before": left_out.get(reasons.TRAINED_BEFORE, 0) + kept_from_test.sum(),
                "conflicts": left_out.get(reasons.CONFLICT, 0),
                "moved": rows["moved_from"].count(),
                "left_out": ", ".join(f"{reason}: {count}" for reason, count in left_out.items()),
            }
        )
    return pd.DataFrame(records).astype({"usable": float, "spare": float})


def _classes(fold: Fold, recipe: Recipe | None) -> pd.DataFrame:
    if recipe is None:
        return pd.DataFrame()
    used = fold.used(*SPLITS).explode("labels")
    ours = [name for name, source in fold.header.sources.items() if not source.external]
    findings = fold.rows.loc[fold.rows["source"].isin(ours), "findings"].explode().value_counts()
    found = ", ".join(findings.index[:12]) or "no labels"
    given = fold.rows.loc[fold.rows["source"].isin(recipe.split_givers), "given"].notna().any()
    or_else = ", or choose another test" if recipe.split.chooses_test else ", or set split.given=false" * bool(given)
    records = []
    for label in recipe.classes:
        rows = used[used["labels"] == label]
        common = {"label": label, "total": len(rows), "groups": rows["group"].nunique(), "found": found}
        common["or_else"] = or_else
        # A rare finding may be too small to judge and still be learned.
        for split in SPLITS[:1] if recipe.multi_label else SPLITS:
            images = rows["split"].eq(split).sum() if len(rows) else None
            records.append({**common, "split": split, "images": images, "needed": recipe.checks.min_per_class})
    return pd.DataFrame(records).astype({"images": "Int64"})


def _splits(fold: Fold) -> pd.DataFrame:
    classes = [fold.used(split)["labels"].explode().nunique() for split in SPLITS]
    return pd.DataFrame({"split": SPLITS, "classes": classes})


def _ties(fold: Fold) -> pd.DataFrame:
    """How many splits each group, patient and image lies in, counted afresh from the rows."""
    used = fold.used(*SPLITS, EXTERNAL)
    ties = pd.concat([anchors(used), "group:" + used["group"]])
    splits = used["split"].loc[ties.index].groupby(ties.to_numpy()).nunique()
    return pd.DataFrame({"splits": splits.to_numpy()})


def _shift(fold: Fold, champion: Mapping[str, Histogram]) -> pd.DataFrame:
    train = fold.used("train")
    names = [name for name in STATISTICS if name in champion and len(train)]
    return pd.DataFrame({"statistic": names, "index": [champion[name].shift(train[name]) for name in names]})
