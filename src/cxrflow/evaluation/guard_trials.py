"""What a bundle's input guard does with images that it did not learn from."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from cxrflow.data.store import Store
from cxrflow.evaluation.report import GuardTrial
from cxrflow.imaging.radiograph import Grey
from cxrflow.inference.guard import Guard

AT_MOST = 1000


def try_guard(guard: Guard, held_out: pd.DataFrame, wrong: pd.DataFrame, thumbnails: Store) -> Iterator[GuardTrial]:
    def trial(name: str, images: Grey | Sequence[Grey], should_refuse: bool) -> GuardTrial:
        refused = sum(not guard.accepts(np.ascontiguousarray(image)) for image in images)
        return GuardTrial(images=name, count=len(images), refused=refused, should_refuse=should_refuse)

    for (split, source), rows in held_out.groupby(["split", "source"]):
        yield trial(f"Frontal X-rays: {source} ({split})", thumbnails.read(rows["hash"][:AT_MOST]), False)
    frontal = thumbnails.read(held_out["hash"][:AT_MOST])
    yield trial("Those images, turned", [np.rot90(image, 1 + at % 3) for at, image in enumerate(frontal)], True)
    yield trial("Those images, inverted", 255 - frontal, True)
    for reason, rows in wrong.groupby("left_out"):
        yield trial(f"Real images left out as: {reason}", thumbnails.read(rows["hash"][:AT_MOST]), True)
