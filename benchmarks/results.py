"""Run every model of the three papers, and the recommended recipes, and write docs/results.md.

    python -m benchmarks.results DATA FOLDER

DATA holds the public sets. FOLDER becomes a workspace, and keeps each finished run, so the command can be stopped
and started again. Delete FOLDER/runs to measure anew.
"""

import argparse
import os
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.results_page import PAPERS, RECOMMENDED, UNSEEN, write_page
from cxrflow.data.storage.adding import add_source
from cxrflow.errors import CxrflowError
from cxrflow.files import whole_folder, write_json
from cxrflow.home import Home
from cxrflow.recipes.loading import load_recipe
from cxrflow.recipes.schema import Recipe
from cxrflow.steps.running import STEPS, run_step_in

SOURCES = ("cohen", "radiography", "kermany", "nih", "shenzhen", "actualmed")
PLAIN = ["guard.steps=0", "network.precision=float32"]  # Neither has a part in a paper's figures.
# Epochs by patient and by image, for `--short`: about an hour on two cores.
SHORT = {"cnn9": (10, 25), "cnn24": (3, 3), "covirnet": (5, 5), "mobilenetv2": (6, 6), "densenet201": (2, 2)}


def planned(short: bool) -> Iterator[tuple[str, Recipe]]:
    for name in reversed(RECOMMENDED):  # The runs below reuse the features of `covid`.
        yield name, load_recipe(name)
    covid = load_recipe("covid", changes=[*PLAIN, "decision.sensitivity=0.9"])
    for left_out in UNSEEN:
        sources = [s.model_copy(update={"external": s.name == left_out}) for s in covid.sources if not s.external]
        yield f"covid.{left_out}", covid.model_copy(update={"sources": tuple(sources)})
    for paper in PAPERS:
        for name in paper.claims:
            recipe = load_recipe(name)
            schedules = (short and SHORT.get(recipe.network.name)) or [recipe.train.epochs] * 2
            for by, epochs in zip(("patient", "image"), schedules, strict=True):
                yield f"{name}.{by}", load_recipe(name, changes=[*PLAIN, f"train.epochs={epochs}", f"split.by={by}"])


def run(workspace: Home, recipe: Recipe, folder: Path, cold: bool) -> None:
    if cold:
        shutil.rmtree(workspace.cache, ignore_errors=True)
    with whole_folder(folder) as scratch:
        began = time.monotonic()
        try:
            for step in STEPS:
                summary = run_step_in(workspace, scratch, step, recipe)
                print(f"{folder.name}: {step}: {summary} ({time.monotonic() - began:.0f} s)", flush=True)
        except CxrflowError as error:
            if "cannot be had" not in str(error):
                raise
            print(f"{folder.name}: {error}", flush=True)
        write_json(scratch / "seconds.json", time.monotonic() - began)
        for bulky in "preprocess", "train/bundle":
            shutil.rmtree(scratch / bulky, ignore_errors=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--short", action="store_true", help="shorten the papers' schedules to fit two cores")
    parser.add_argument(
        "--only", default="*", help="a pattern for the runs to make; the page shows the others as not run"
    )
    parser.add_argument("--page", type=Path, default=Path(__file__).parents[1] / "docs" / "results.md")
    arguments = parser.parse_args()
    os.environ["CXRFLOW_HOME"] = str(arguments.folder)
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    workspace, runs = Home.open(), arguments.folder / "runs"
    for name in SOURCES:
        if not (workspace.data / name).exists():
            add_source(workspace, str(arguments.data / name), name, False)
    for name, recipe in planned(arguments.short):
        if (runs / name).match(arguments.only) and not (runs / name / "evaluate").exists():
            run(workspace, recipe, runs / name, cold=name in RECOMMENDED)
    write_page(runs, arguments.page)


if __name__ == "__main__":
    main()
