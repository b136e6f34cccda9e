"""Which images can teach a class: those that one source has beside another class, at one site and in one view.

A source that holds a single class teaches only its own look.
"""

from collections import defaultdict
from collections.abc import Iterator
from statistics import harmonic_mean

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cxrflow.data.manifest import Fold, Manifest
from cxrflow.inference.calibration import case_index
from cxrflow.recipes.labels import NORMAL
from cxrflow.recipes.schema import Recipe

FEWEST = 10  # Training images of a class in a stratum, for it to be one side of a contrast.


def strata(rows: pd.DataFrame) -> pd.Series:
    """Sites that are too small to hold a contrast by themselves are pooled."""
    site = rows["site"].fillna("")
    site = site.where(site.groupby([rows["source"], site]).transform("size") >= 2 * FEWEST, "")
    return rows["source"] + "\n" + site + "\n" + rows["view"].fillna("")


def contrast_weights(targets: NDArray[np.float32], stratum: pd.Series, multi_label: bool) -> NDArray[np.float32]:
    """A weight for each target, such that the classes of a stratum weigh the same, and it says nothing about them.

    A stratum without a contrast weighs nothing.
    """
    weights = np.zeros(targets.shape, np.float32)
    for members in stratum.groupby(stratum.to_numpy()).indices.values():
        yes, no = targets[members] == 1, targets[members] == 0
        if multi_label:
            for at in range(targets.shape[1]):
                weights[members, at] = _equalised(np.column_stack([yes[:, at], no[:, at]])).sum(axis=1)
        else:
            weights[members] = _equalised(yes)
    return np.asarray(weights * len(targets) / (weights.sum() or 1), np.float32)


def _equalised(sides: NDArray[np.bool_]) -> NDArray[np.float64]:
    sizes = sides.sum(axis=0)
    if (taken := sizes >= FEWEST).sum() < 2:
        return np.zeros(sides.shape)
    # The harmonic mean: a contrast is only as good as its smaller side.
    return np.asarray(sides * taken / sizes.clip(1) * harmonic_mean(sizes[taken].tolist()))


def teaching(manifest: Manifest, train: pd.DataFrame) -> NDArray[np.bool_]:
    """Training images by classes: whether the image is one side of a contrast, for that class."""
    return contrast_weights(manifest.targets(train), strata(train), manifest.header.multi_label) > 0


def untaught(fold: Fold) -> list[str]:
    """The classes that have training images, and no contrast."""
    train = fold.used("train")
    lacking = (fold.targets(train) == 1).any(axis=0) & ~teaching(fold, train).any(axis=0)
    return [name for name, lacks in zip(fold.header.classes, lacking, strict=True) if lacks]


def fits_on_contrasts(fold: Fold, recipe: Recipe) -> bool:
    """Where a class has no contrast, a recipe that asks for them falls back on all that it has."""
    return recipe.train.balance == "within_source" and not untaught(fold)


def can_teach(fold: Fold) -> dict[str, bool]:
    train = fold.used("train")
    teachers = set(train.loc[teaching(fold, train).any(axis=1), "source"])
    return {name: name in teachers for name in fold.header.sources}


def stand_in_notice(recipe: Recipe, fold: Fold) -> str:
    """What a user of the model must know if it learned a class from stand-ins. Empty if it did not."""
    train = fold.used("train")
    if not (classes := sorted({name for labels in train.loc[train["stand_in"], "labels"] for name in labels})):
        return ""
    lenders = ", ".join(sorted(set(train.loc[train["stand_in"], "source"])))
    named = " and ".join(
        name for name in classes if any(name in source.stand_ins.values() for source in recipe.sources)
    )
    return f"It learned {named} from other labels, which stood in for it in {lenders}. It cannot tell the two apart."


def advice(fold: Fold, recipe: Recipe) -> Iterator[str]:
    """Which sources can teach, and what data would help most. It goes to MLflow, so it names only classes."""
    train, able, lacking = fold.used("train"), can_teach(fold), untaught(fold)
    idle = [name for name, source in fold.header.sources.items() if not source.external and not able[name]]
    if not idle and not lacking and not train["stand_in"].any():
        return
    teachers = ", ".join(name for name in able if able[name]) or "no source"
    yield f"{teachers} can teach: that takes {FEWEST} training images each of two classes, at one site and in one view"
    if idle and fits_on_contrasts(fold, recipe):
        yield f"{', '.join(idle)}: not fitted on, only used to set the thresholds and to test"
    elif idle:
        yield f"{', '.join(idle)}: fitted on without a contrast, so the model may learn to recognise the source"

    real = train[~train["stand_in"]]
    taught = (teaching(fold, real) & (fold.targets(real) == 1)).any(axis=0)
    wishes = defaultdict(list)
    for name, has_contrast, cases in zip(recipe.classes, taught, fold.targets(real).T == 1, strict=True):
        if not has_contrast and name != _control(recipe):
            if cases.sum() < 2 * FEWEST:
                wishes["more real cases, from a hospital that also gives controls"].append(name)
            else:
                holder = real["source"][cases].mode()[0]
                wishes[f"controls from the hospitals behind {holder}, or a source that has both"].append(name)
    for wish, names in wishes.items():
        yield f"what would help most for {', '.join(names)}: {wish}"


def _control(recipe: Recipe) -> str:
    if len(recipe.classes) == 2 and not recipe.multi_label:
        return recipe.classes[1 - case_index(recipe.classes)]
    return NORMAL
