"""A week's new images, for timing a retraining."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cxrflow.files import whole_folder

IMAGES = (".dcm", ".jpeg", ".jpg", ".png")


@contextmanager
def a_week_earlier(workspace: Path) -> Iterator[None]:
    """Inside the block, every twentieth image has yet to arrive. A killed run loses none of them."""
    data, held = workspace / "data", workspace / "held-back"
    if not held.exists():
        with whole_folder(held) as scratch:
            for file in [file for file in sorted(data.rglob("*.*")) if file.suffix.lower() in IMAGES][::20]:
                (copy := scratch / file.relative_to(data)).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, copy)
    for copy in filter(Path.is_file, held.rglob("*")):
        (data / copy.relative_to(held)).unlink(missing_ok=True)
    yield
    shutil.copytree(held, data, dirs_exist_ok=True)
