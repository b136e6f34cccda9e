"""Ingest, validate and preprocess at the size of NIH ChestX-ray14, at a tenth of it, and after adding 5%.

python -m benchmarks.scale SCRATCH_FOLDER

Each step is a process of its own, as in the pipeline. Versioning the data with DVC comes before the steps, and
is timed apart. The folder needs 12 GB.
"""

import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import cv2

from cxrflow.imaging.phantom import phantom

RECIPE = "{model: scale, classes: [opacity, clear], sources: [{name: scale}], preprocess: {size: 224}}"


def draw(folder: Path, number: int) -> str:
    patient, opacity = number // 2, number % 4 < 2
    cv2.imwrite(str(folder / f"{number}.png"), phantom(patient, number % 2, opacity))
    return f"{number}.png,{'opacity' if opacity else 'clear'},{patient}\n"


def grow(home: Path, numbers: range) -> None:
    folder = home / "data/scale"
    folder.mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor() as pool, (folder / "labels.csv").open("a") as table:
        table.write("" if numbers.start else "file,label,patient\n")
        table.writelines(pool.map(partial(draw, folder), numbers, chunksize=500))


def timed(home: Path, *arguments: str) -> tuple[float, float]:
    """Seconds, and the peak memory of the largest process in GB."""
    began = time.perf_counter()
    environment = {**os.environ, "CXRFLOW_HOME": str(home), "CXRFLOW_DATA_REMOTE": str(home / "remote")}
    with (home / "output.log").open("a") as log:
        child = subprocess.Popen([sys.executable, *arguments], cwd=home, env=environment, stdout=log, stderr=log)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"{arguments} failed: see {log.name}")
    return time.perf_counter() - began, usage.ru_maxrss / 1e6


def measure(home: Path, title: str) -> float:
    (home / "scale.yaml").write_text(RECIPE)
    script = "from cxrflow.data.storage import versions as v; v.snapshot(v.Home.open())"
    figures = {"DVC": timed(home, "-c", script)}
    for step in "ingest", "validate", "preprocess":
        figures[step] = timed(home, "-m", "cxrflow.pipeline.stages", step, "scale.yaml")
    total = sum(seconds for name, (seconds, _) in figures.items() if name != "DVC")
    each = ", ".join(f"{name} {seconds:.1f} s ({memory:.2f} GB)" for name, (seconds, memory) in figures.items())
    print(f"== {title}: the three steps {total:.1f} s; {each}", flush=True)
    return total


def main(scratch: Path, count: int = 112_000) -> None:
    grow(scratch / "tenth", range(count // 10))
    tenth = measure(scratch / "tenth", f"{count // 10:,} images")
    grow(scratch / "whole", range(count))
    cold = measure(scratch / "whole", f"{count:,} images")
    grow(scratch / "whole", range(count, count + count // 20))
    warm = measure(scratch / "whole", "5% more")
    print(f"== ten times the images took {cold / tenth:.1f} times as long; 5% more took {warm / cold:.2f} of that")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), *map(int, sys.argv[2:]))
