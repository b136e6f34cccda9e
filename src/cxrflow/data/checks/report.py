"""The report of `cxrflow data check`. It stays in the workspace."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from cxrflow.data import reasons
from cxrflow.data.checks.expectations import Validation
from cxrflow.data.manifest import EXTERNAL, SPLITS, Fold
from cxrflow.imaging.decode import decode, read_image
from cxrflow.imaging.parallel import in_chunks
from cxrflow.imaging.transforms import prepare
from cxrflow.pages import render
from cxrflow.recipes.schema import Preprocess, Recipe
from cxrflow.tables import write_csv

SAMPLE = 50


def write_data_report(folder: Path, fold: Fold, validation: Validation, recipe: Recipe | None, data: Path) -> None:
    used = fold.used()
    labelled = used.explode("labels", ignore_index=True)
    splits = [split for split in (*SPLITS, EXTERNAL) if used["split"].eq(split).any()]
    page = render(
        "data.html",
        subject=f"recipe {recipe.name}" if recipe else "every source",
        version=fold.header.data_version,
        validation=validation,
        classes=pd.crosstab(labelled["labels"], labelled["split"]).reindex(columns=splits, fill_value=0),
        origins=pd.crosstab(used["source"], used["split"]).reindex(columns=splits, fill_value=0),
        sources=fold.summary(),
        sample=SAMPLE,
        pixels=_pixels(used, recipe.preprocess if recipe else Preprocess(), data),
    )
    (folder / "report.html").write_text(page, encoding="utf-8")
    fold.write(folder)
    write_left_out(folder, fold)


def write_left_out(folder: Path, fold: Fold, refused: Iterable[str] = ()) -> None:
    """It names files, so it never goes to MLflow."""
    rows = fold.rows
    left_out = rows.loc[
        rows["left_out"].notna() & rows["source"].isin(fold.header.sources), ["file", "left_out", "detail"]
    ]
    lines = [*left_out.itertuples(index=False), *((file, reasons.REFUSED, None) for file in refused)]
    with (folder / "left-out.csv").open("w", newline="", encoding="utf-8") as stream:
        write_csv(stream, ["file", "reason", "detail"], lines)


def _pixels(used: pd.DataFrame, steps: Preprocess, data: Path) -> list[dict[str, object]]:
    def measure(file: str) -> list[dict[str, object]]:
        image = decode(read_image(data / file))
        stages = {
            "before": (image.pixels, image.width, image.height),
            "after": (prepare(image.pixels, steps), steps.size, steps.size),
        }
        return [
            {"source": file.partition("/")[0], "stage": stage, "width": width, "height": height}
            | {"mean": pixels.mean(), "deviation": pixels.std(), "darkest": pixels.min(), "brightest": pixels.max()}
            for stage, (pixels, width, height) in stages.items()
        ]

    files = sorted(used.groupby("source").head(SAMPLE)["file"])
    records = [
        record for _, chunk in in_chunks(measure, files, "measuring pixels") for pair in chunk for record in pair
    ]
    if not records:
        return []
    how = dict.fromkeys(("mean", "deviation", "darkest", "brightest"), "mean") | {"width": "median", "height": "median"}
    return list(
        pd.DataFrame(records).groupby(["source", "stage"], sort=False).agg(how).reset_index().to_dict("records")
    )
