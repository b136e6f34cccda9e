"""What a bundle's input guard does with images that it did not learn from."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from pydantic import BaseModel

from cxrflow.data.cache.store import Store
from cxrflow.evaluation.slices import age_bands
from cxrflow.imaging.radiograph import Grey
from cxrflow.inference.calibration import Flags
from cxrflow.inference.guard import Guard

AT_MOST = 1000


class GuardTrial(BaseModel, frozen=True):
    images: str
    count: int
    refused: int
    should_refuse: bool


def refusals(guard: Guard, rows: pd.DataFrame, thumbnails: Store) -> Flags:
    """Which of `rows` the endpoint would turn away."""
    images = rows[["width", "height", "hash"]].itertuples(index=False)
    return np.array([bool(guard.objection(int(w), int(h), thumbnails.one(key))) for w, h, key in images], bool)


def try_frontal(guard: Guard, rows: pd.DataFrame, thumbnails: Store) -> Iterator[GuardTrial]:
    refused = pd.Series(refusals(guard, rows, thumbnails), rows.index)
    for words, column in ("of", rows["source"]), ("of patients aged", age_bands(rows)):
        for name, part in refused.groupby(column, observed=True):
            yield GuardTrial(
                images=f"frontal X-rays {words} {name}", count=len(part), refused=part.sum(), should_refuse=False
            )


def try_negatives(guard: Guard, frontal: pd.DataFrame, wrong: pd.DataFrame, thumbnails: Store) -> Iterator[GuardTrial]:
    def trial(name: str, images: Grey | Sequence[Grey]) -> GuardTrial:
        refused = sum(not guard.accepts(np.ascontiguousarray(image)) for image in images)
        return GuardTrial(images=name, count=len(images), refused=refused, should_refuse=True)

    upright = thumbnails.read(frontal["hash"][:AT_MOST])
    yield trial("those images, turned", [np.rot90(image, 1 + at % 3) for at, image in enumerate(upright)])
    yield trial("those images, inverted", 255 - upright)
    for reason, rows in wrong.groupby("left_out"):
        yield trial(f"real images left out as: {reason}", thumbnails.read(rows["hash"][:AT_MOST]))
