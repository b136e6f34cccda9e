"""An epoch, retraining, and a run with nothing to do."""

import json
import shutil
import statistics
import sys
from pathlib import Path

from benchmarks.speed.bench import BASELINE, CXRFLOW, Bench, report
from benchmarks.weekly import a_week_earlier

SHARES = {"train": 1, "validation": 0.25}
POLICY = "from cxrflow.training.hardware import choose_hardware; print(choose_hardware(False).policy)"
SOURCES = ("cohen", "radiography", "nih", "shenzhen", "actualmed")


def epoch(bench: Bench, size: int) -> None:
    images = sorted((bench.data / "radiography").rglob("Normal-*.png"))
    for split, share in SHARES.items():
        count = int(size * share / 2)
        for name in "ab":
            bench.folder_of(f"epoch/{split}/{name}", [images.pop() for _ in range(count)], count, ".png")

    def seconds(*command: object) -> float:
        return statistics.median(
            map(float, bench.run(*command, bench.home / "inputs/epoch")[1].splitlines()[-1].split())
        )

    found = bench.interleaved(lambda: seconds(sys.executable, "-m", __name__), lambda: seconds(*BASELINE, "train"))
    policy = bench.run(sys.executable, "-c", POLICY)[1].strip()
    report(f"An epoch of {size} images: cnn9, {policy}", *found, "s", 1 if policy == "float32" else 2)


def retraining(bench: Bench) -> None:
    home = bench.home / "retraining"
    shutil.rmtree(home, ignore_errors=True)
    for name in SOURCES:
        shutil.copytree(bench.data / name, home / "data" / name, copy_function=shutil.copyfile)
    for folder in home.rglob("*/"):
        folder.chmod(0o755)

    def run(registers: bool) -> float:
        seconds, output = bench.run(*CXRFLOW, "run", "covid", "--json", home=home)
        assert bool(json.loads(output)[0]["version"]) == registers
        return seconds

    with a_week_earlier(home):
        cold = run(True)
    report("`run covid` after 5% more images, against its cold run", run(True), cold, "s", 4)
    unchanged, usage = bench.interleaved(lambda: run(False), lambda: bench.run(*CXRFLOW, "--help")[0])
    print(f"| `run covid` with nothing changed | {unchanged:.1f} s | | | 15 s{', missed' * (unchanged > 15)} |")
    print(f"| `--help` | {usage:.2f} s | | | 0.3 s{', missed' * (usage > 0.3)} |")


def _our_epochs(folder: Path) -> None:
    """Prints the seconds of each epoch after the first, with its checkpoint."""
    import time

    import numpy as np

    from cxrflow.data.cache.pixels import file_hash, prepared_store
    from cxrflow.recipes.loading import load_recipe
    from cxrflow.training.examples import Examples, balancing_weights
    from cxrflow.training.fit import fit
    from cxrflow.training.hardware import choose_hardware

    recipe, splits, ends = load_recipe("covid-cnn9", changes=["train.epochs=3"]), [], []
    shutil.rmtree(cache := folder / "cache", ignore_errors=True)
    for split in SHARES:
        paths = {file_hash(path): path for path in (folder / split).rglob("*.png")}
        targets = np.array([[path.parent.name == name for name in "ab"] for path in paths.values()], np.float32)
        splits.append(
            Examples(
                prepared_store(cache, recipe.preprocess, paths)[0],
                list(paths),
                targets,
                *[balancing_weights(targets, False)] * 2,
            )
        )
    fit(recipe, *splits, choose_hardware(False), cache / "checkpoints", lambda *_: ends.append(time.monotonic()))
    print(*np.diff(ends))


if __name__ == "__main__":
    _our_epochs(Path(sys.argv[1]))
