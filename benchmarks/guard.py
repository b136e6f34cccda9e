"""The input guard, leaving out one source at a time.

python -m benchmarks.guard FOLDER_OF_SOURCES real|generated

With `real` it also learns from the laterals and CT slices of half of Cohen's patients. Either way it is tested
on those of the other half. The photographs are the samples that come with scikit-learn and matplotlib.
"""

import sys
import tempfile
import time
from pathlib import Path

import cv2
import matplotlib.cbook
import numpy as np
import pandas as pd
from PIL import Image, ImageDraw, ImageFont
from sklearn.datasets import load_sample_images

from cxrflow.data import reasons
from cxrflow.data.cache.pixels import thumbnail_store
from cxrflow.data.sources.files import SourceFiles
from cxrflow.data.sources.inventory import take_inventory
from cxrflow.imaging.decode import decode
from cxrflow.imaging.transforms import thumbnail
from cxrflow.inference.guard import Guard
from cxrflow.recipes.schema import Guard as Settings
from cxrflow.training.export import export
from cxrflow.training.guard_network import fit_guard
from cxrflow.training.hardware import choose_hardware

# The Radiography Database is left aside: it repeats images of three of these.
SOURCES = ("actualmed", "cohen", "kermany", "nih", "shenzhen")


def photographs(random: np.random.Generator) -> list[np.ndarray]:
    portrait = Image.open(matplotlib.cbook.get_sample_data("grace_hopper.jpg"))
    crops = []
    for picture in [*map(Image.fromarray, load_sample_images().images), portrait] * 50:
        side = int(min(picture.size) * random.uniform(0.4, 0.99))
        left, top = (int(random.integers(length - side)) for length in picture.size)
        crops.append(thumbnail(np.asarray(picture.crop((left, top, left + side, top + side)).convert("L"))))
    return crops


def documents(random: np.random.Generator) -> list[np.ndarray]:
    lines, pages = (Path(__file__).parents[1] / "LICENSE").read_text().splitlines(), []
    for _ in range(100):
        dark, start = random.random() < 0.3, int(random.integers(150))
        page, font = (
            Image.new("L", (800, 900), 30 if dark else 250),
            ImageFont.load_default(int(random.integers(12, 40))),
        )
        ImageDraw.Draw(page).multiline_text((20, 30), "\n".join(lines[start : start + 50]), 220 if dark else 0, font)
        pages.append(thumbnail(np.asarray(page)))
    return pages


def main(root: Path, negatives: str) -> None:
    random, results = np.random.default_rng(0), {}
    choose_hardware(require_gpu=False)
    with tempfile.TemporaryDirectory() as folder:
        scratch, rows = Path(folder), {}
        for name in SOURCES:
            rows[name] = take_inventory(SourceFiles.under(root / name), scratch, b"key").rows
        store = thumbnail_store(scratch)
        frontal = {name: store.read(table.loc[table["left_out"].isna(), "hash"]) for name, table in rows.items()}
        wrong = rows["cohen"][rows["cohen"]["left_out"].isin(reasons.WRONG_KIND)]
        tested = pd.factorize(wrong["patient"])[0] % 2 == 0
        others = [path for path in (root / "dicom/not_chest").iterdir() if not path.name.endswith("JPLY")]
        wrong_kinds = {
            "CT": store.read(wrong.loc[tested & wrong["left_out"].eq(reasons.NOT_XRAY), "hash"]),
            "lateral": store.read(wrong.loc[tested & wrong["left_out"].eq(reasons.NOT_FRONTAL), "hash"]),
            "other parts": [thumbnail(decode(path.read_bytes()).pixels) for path in others],
            **{
                kind.name: [thumbnail(decode(path.read_bytes()).pixels) for path in sorted(kind.iterdir())]
                for kind in sorted(root.glob("not-chest/*/"))
            },
            "photographs": photographs(random),
            "documents": documents(random),
            "noise": [thumbnail(random.integers(256, size=(n, n), dtype=np.uint8)) for n in range(32, 432, 4)],
        }
        print({name: len(images) for name, images in (frontal | wrong_kinds).items()})
        real = store.read(wrong.loc[~tested, "hash"] if negatives == "real" else [])
        for name, unseen in frontal.items():
            known = np.concatenate([images for other, images in frontal.items() if other != name])
            export(fit_guard(known, real, Settings().steps, seed=0), scratch / "guard.xml")
            guard = Guard(scratch / "guard.xml")
            turned = [cv2.rotate(image, at % 3) for at, image in enumerate(unseen)]
            trials = {"frontal": unseen, **wrong_kinds, "turned": turned, "inverted": 255 - unseen}
            began = time.perf_counter()
            results[name] = {
                kind: 100 * np.mean([not guard.accepts(i) for i in images]) for kind, images in trials.items()
            }
            results[name]["ms"] = 1000 * (time.perf_counter() - began) / sum(map(len, trials.values()))
            print(name, {kind: round(float(value), 2) for kind, value in results[name].items()}, flush=True)
    print("Percent refused, by the source left out:", pd.DataFrame(results).round(1), sep="\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
