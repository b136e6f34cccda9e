"""The data report, of `cxrflow data check` or of a run, and the list of the files that are left out."""

from collections.abc import Callable, Iterable
from pathlib import Path

import pandas as pd

from cxrflow.data import reasons
from cxrflow.data.cache.images import Images
from cxrflow.data.checks.expectations import Validation
from cxrflow.data.manifest import EXTERNAL, SPLITS, Fold
from cxrflow.imaging.decode import decode, read_image
from cxrflow.imaging.parallel import in_chunks
from cxrflow.imaging.radiograph import Grey
from cxrflow.imaging.transforms import prepare
from cxrflow.pages import render
from cxrflow.recipes.schema import Preprocess, Recipe
from cxrflow.tables import write_csv

SAMPLE = 50
OF_RUN = "data.html"

_Stages = Callable[[str, str], tuple[Grey, Grey]]  # From a file and its hash, its pixels before and after.


def write_data_report(folder: Path, fold: Fold, validation: Validation, recipe: Recipe | None, data: Path) -> None:
    """For `data check`. It stays in the workspace."""

    def stages(file: str, _: str) -> tuple[Grey, Grey]:
        pixels = decode(read_image(data / file)).pixels
        return pixels, prepare(pixels, recipe.preprocess if recipe else Preprocess())

    (folder / "report.html").write_text(_page(fold, validation, recipe, stages, of_run=False), encoding="utf-8")
    fold.write(folder)
    write_left_out(folder, fold)


def write_run_report(folder: Path, fold: Fold, validation: Validation, recipe: Recipe, images: Images) -> None:
    """It goes to MLflow, so it holds counts and the recipe's own names. A pod has the pixels, and not the files."""

    def stages(_: str, image: str) -> tuple[Grey, Grey]:
        return images.thumbnails.one(image), images.prepared.one(image)

    (folder / OF_RUN).write_text(_page(fold, validation, recipe, stages, of_run=True), encoding="utf-8")


def write_left_out(folder: Path, fold: Fold, refused: Iterable[str] = ()) -> None:
    """It names files, so it never goes to MLflow."""
    rows = fold.rows
    left_out = rows.loc[
        rows["left_out"].notna() & rows["source"].isin(fold.header.sources), ["file", "left_out", "detail"]
    ]
    lines = [*left_out.itertuples(index=False), *((file, reasons.REFUSED, None) for file in refused)]
    with (folder / "left-out.csv").open("w", newline="", encoding="utf-8") as stream:
        write_csv(stream, ["file", "reason", "detail"], lines)


def _page(fold: Fold, validation: Validation, recipe: Recipe | None, stages: _Stages, of_run: bool) -> str:
    used = fold.used()
    labelled = used.explode("labels", ignore_index=True)
    splits = [split for split in (*SPLITS, EXTERNAL) if used["split"].eq(split).any()]
    return render(
        "data.html",
        subject=f"recipe {recipe.name}" if recipe else "every source",
        version=fold.header.data_version,
        validation=validation,
        classes=pd.crosstab(labelled["labels"], labelled["split"]).reindex(columns=splits, fill_value=0),
        origins=pd.crosstab(used["source"], used["split"]).reindex(columns=splits, fill_value=0),
        sources=fold.summary(),
        sample=SAMPLE,
        pixels=_pixels(used, stages),
        of_run=of_run,
    )


def _pixels(used: pd.DataFrame, stages: _Stages) -> list[dict[str, object]]:
    sample = used.groupby("source").head(SAMPLE).set_index("file").to_dict("index")

    def measure(file: str) -> list[dict[str, object]]:
        row = sample[file]
        before, after = stages(file, row["hash"])
        sized = {"before": (before, row["height"], row["width"]), "after": (after, *after.shape)}
        return [
            {"source": row["source"], "stage": stage, "width": width, "height": height}
            | {"mean": pixels.mean(), "deviation": pixels.std(), "darkest": pixels.min(), "brightest": pixels.max()}
            for stage, (pixels, height, width) in sized.items()
        ]

    files = sorted(sample)
    records = [
        record for _, chunk in in_chunks(measure, files, "measuring pixels") for pair in chunk for record in pair
    ]
    if not records:
        return []
    how = dict.fromkeys(("mean", "deviation", "darkest", "brightest"), "mean") | {"width": "median", "height": "median"}
    return list(
        pd.DataFrame(records).groupby(["source", "stage"], sort=False).agg(how).reset_index().to_dict("records")
    )
