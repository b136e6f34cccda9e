"""Run every model of the three papers, and the recommended recipes, and write docs/results.md.

    python -m benchmarks.results DATA FOLDER

DATA holds the public sets. FOLDER keeps a workspace for each section of the page, and each finished run, so the command
can be stopped and started again: training resumes from its last epoch. A section is rewritten once all its runs are
there. Delete FOLDER/runs to measure anew.
"""

import argparse
import os
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.results_page import LEFT_OUT, PAPERS, RECOMMENDED, write_page
from benchmarks.weekly import a_week_earlier
from cxrflow.data.storage import versions
from cxrflow.data.storage.adding import add_source
from cxrflow.errors import CxrflowError
from cxrflow.files import whole_folder, write_json
from cxrflow.home import Home
from cxrflow.recipes.loading import load_recipe
from cxrflow.recipes.schema import Recipe
from cxrflow.steps.running import STEPS, run_step_in
from cxrflow.training.networks import NETWORKS
from cxrflow.training.networks.weights import pinned

# Each workspace has its own record of splits, so no section's figures depend on which others were run.
SOURCES = {
    "recommended": ("cohen", "radiography", "kermany", "nih", "nih-more", "rsna", "shenzhen", "actualmed"),
    "covid": ("cohen", "radiography", "nih", "actualmed"),
    "findings-24": ("cohen", "nih", "nih-more", "actualmed"),
    "pneumonia": ("cohen", "kermany", "actualmed"),
}
PLAIN = ["guard.steps=0", "network.precision=float32"]  # Neither has a part in a paper's figures.


def planned() -> Iterator[tuple[str, str, Recipe]]:
    """Each run's workspace, name and recipe."""
    for name in reversed(RECOMMENDED):  # The runs below reuse the features of `covid`.
        yield "recommended", name, load_recipe(name)
    covid = load_recipe("covid", changes=PLAIN)
    for left_out in LEFT_OUT:
        sources = [s.model_copy(update={"external": s.name == left_out}) for s in covid.sources if not s.external]
        sources = [s.model_copy(update={"views": None}) if s.external else s for s in sources]
        yield "recommended", f"covid.{left_out}", covid.model_copy(update={"sources": tuple(sources)})
    for paper in PAPERS:
        for name in paper.claims:
            for by in "image", "patient":
                yield paper.model, f"{name}.{by}", load_recipe(name, changes=[*PLAIN, f"split.by={by}"])


def obtainable(recipe: Recipe) -> Recipe:
    try:
        pinned(recipe)
    except CxrflowError:
        if (untrained := f"{recipe.network.name}-untrained") not in NETWORKS:
            raise
        return load_recipe(recipe, changes=[f"network.name={untrained}", "network.tune=0"])
    return recipe


def run(workspace: Home, recipe: Recipe, folder: Path, first_seconds: float | None = None) -> float:
    with whole_folder(folder) as scratch:
        began = time.monotonic()
        versions.snapshot(workspace, [recipe])
        for step in STEPS:
            summary = run_step_in(workspace, scratch, step, recipe)
            print(f"{folder.name}: {step}: {summary} ({time.monotonic() - began:.0f} s)", flush=True)
        seconds = time.monotonic() - began
        write_json(scratch / "seconds.json", [first_seconds, seconds])
        for bulky in "preprocess", "train/bundle":
            shutil.rmtree(scratch / bulky, ignore_errors=True)
    return seconds


def run_cold_then_weekly(workspace: Home, recipe: Recipe, folder: Path) -> None:
    shutil.rmtree(workspace.cache, ignore_errors=True)
    with a_week_earlier(workspace.root):
        cold = run(workspace, recipe, folder.with_name(f"{folder.name}.cold"))
    run(workspace, recipe, folder, cold)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default="*", help="a pattern for the runs to make")
    parser.add_argument("--page", type=Path, default=Path(__file__).parents[1] / "docs" / "results.md")
    arguments = parser.parse_args()
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    runs = arguments.folder / "runs"
    for section, name, recipe in planned():
        if (runs / name).match(arguments.only) and not (runs / name).exists():
            workspace = Home.open(arguments.folder / section)
            if not (workspace.data / SOURCES[section][-1]).exists():
                for source in SOURCES[section]:
                    add_source(workspace, str(arguments.data / source), source.removesuffix("-more"))
            (run_cold_then_weekly if name in RECOMMENDED else run)(workspace, obtainable(recipe), runs / name)
    write_page(runs, arguments.page)


if __name__ == "__main__":
    main()
