"""The model card: one HTML file that needs nothing else."""

from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from cxrflow.data.contrasts import can_teach, stand_in_notice
from cxrflow.data.manifest import Fold
from cxrflow.evaluation.audit import TITLES
from cxrflow.evaluation.metrics import Scored, spelled
from cxrflow.evaluation.report import Report
from cxrflow.imaging.radiograph import Grey
from cxrflow.inference.rise import png
from cxrflow.pages import data_url, render
from cxrflow.recipes.schema import Recipe

FILE = "card.html"
MISTAKES = 6
_UNNUMBERED = '<span id="version">not registered</span>'  # No text of a user's can match it, since that is escaped.


def confident_mistakes(recipe: Recipe, scored: Scored, pixels: Callable[[int], Grey]) -> list[tuple[str, str]]:
    """Pictures and captions. The card goes to MLflow, so it shows patients only where the data is public."""
    if not recipe.public_data:
        return []
    wrong = (scored.decisions != scored.targets) & ~np.isnan(scored.targets)
    error = np.where(wrong, np.abs(scored.probabilities - scored.targets), 0).max(axis=1)

    def names(flags: np.ndarray) -> str:
        return ", ".join(np.array(recipe.classes)[flags]) or "nothing"

    return [
        (data_url(png(pixels(at))), f"{names(scored.targets[at] == 1)}, called {names(scored.decisions[at])}")
        for at in np.argsort(-error)[:MISTAKES].tolist()
        if error[at]
    ]


def write_card(
    folder: Path,
    recipe: Recipe,
    report: Report,
    fold: Fold,
    notes: Sequence[str],
    lineage: Mapping[str, str],
    real_negatives: int | None,
    mistakes: Sequence[tuple[str, str]],
    thresholds: Mapping[str, float],
) -> None:
    page = render(
        "card.html",
        recipe=recipe,
        report=report,
        titles=TITLES,
        spelled=spelled,
        plots={path.stem: data_url(path.read_bytes()) for path in (folder / "plots").iterdir()},
        sources=fold.summary(),
        can_teach=can_teach(fold),
        lent=stand_in_notice(recipe, fold),
        notes=notes,
        lineage=lineage,
        real_negatives=real_negatives,
        mistakes=mistakes,
        thresholds=thresholds,
        date=datetime.now(UTC),
    )
    (folder / FILE).write_text(page, encoding="utf-8")


def set_version(card: Path, number: int) -> None:
    """The card is written before its version has a number."""
    page = card.read_text(encoding="utf-8").replace(_UNNUMBERED, f'<span id="version">version {number}</span>')
    card.write_text(page, encoding="utf-8")
