"""The demo's source: synthetic phantoms with a label table, the same bytes on every machine."""

import random
from pathlib import Path

from PIL import Image

from cxrflow.imaging.phantom import phantom

SOURCE = "demo"
PATIENTS = 400
DEMO_VERSION = "0e5e611fb4a33596bf23cbc0bdc83da9.dir"  # What the committed data.dvc pins.


def write_demo(folder: Path, patients: range = range(PATIENTS)) -> None:
    lines = ["file,label,patient,view,age,sex"]
    (folder / "images").mkdir(parents=True)
    for patient in patients:
        chance = random.Random(f"record {patient}")
        opacity, age, sex = chance.random() < 0.5, 20 + int(chance.random() * 65), chance.choice("FM")
        for visit in range(1 + (patient % 2)):
            name = f"images/synthetic-{patient:04}-{visit}.png"
            # Uncompressed, because compressors differ between machines and the version is a hash.
            Image.fromarray(phantom(patient, visit, opacity)).save(folder / name, compress_level=0)
            label, view = "opacity" if opacity else "clear", chance.choice(["PA", "AP"])
            lines.append(f"{name},{label},synthetic-{patient:04},{view},{age},{sex}")
    (folder / "labels.csv").write_bytes("\n".join([*lines, ""]).encode())
