"""The model card's plots, as PNG files."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import MaxNLocator
from sklearn.metrics import precision_recall_curve, roc_curve

from cxrflow.evaluation.metrics import BINS, Metrics, Scored, reliability, spelled
from cxrflow.evaluation.report import Report
from cxrflow.inference.calibration import case_index

BLUE, ORANGE, GREY = "#1f5fa8", "#c8600f", "#98a2ad"
STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.prop_cycle": cycler(color=[BLUE, ORANGE, *matplotlib.color_sequences["tab20"][4:]]),
    "legend.frameon": False,
    "text.parse_math": False,  # A class or site may have dollar signs in its name.
}
_UNIT = (-0.02, 1.02)


def draw_plots(folder: Path, report: Report, scored: Scored, history: Sequence[Mapping[str, float]]) -> None:
    folder.mkdir()
    with matplotlib.rc_context(STYLE):
        if history:
            _learning(folder, history, scored.multi_label)
        draw_answers(folder, report.test, scored)
        _slices(folder, report)


def draw_answers(folder: Path, metrics: Metrics, scored: Scored) -> None:
    _confusion(folder, metrics, scored.multi_label)
    _curves(folder, metrics, scored)
    _reliability(folder, scored)


@contextmanager
def plot(path: Path, title: str, x: str, y: str, size: tuple[float, float] = (3.8, 3.2)) -> Iterator[Axes]:
    figure = Figure(size, layout="constrained")
    yield figure.add_subplot(title=title, xlabel=x, ylabel=y)
    figure.savefig(path.with_suffix(".png"), dpi=150)


def _learning(folder: Path, history: Sequence[Mapping[str, float]], multi_label: bool) -> None:
    for name in ["loss"] if multi_label else ["loss", "accuracy"]:
        with plot(folder / name, f"Learning: {name}", "Epoch", "") as axes:
            for label, key in ("train", name), ("validation", f"val_{name}"):
                axes.plot(range(1, len(history) + 1), [epoch[key] for epoch in history], ".-", label=label)
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
            axes.legend()


def _confusion(folder: Path, metrics: Metrics, multi_label: bool) -> None:
    counts, classes = np.array(metrics.confusion), list(metrics.classes)
    columns = ["found", "missed", "false alarm", "cleared"] if multi_label else classes
    size = (max(3.8, 1.5 + 0.3 * len(columns)), max(3.2, 1 + 0.22 * len(classes)))
    with plot(folder / "confusion", "Confusion", "Answer", "Truth", size) as axes:
        shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
        axes.set_xticks(range(len(columns)), columns, rotation=0 if len(columns) < 4 else 40)
        axes.set_yticks(range(len(classes)), classes)
        for (row, column), count in np.ndenumerate(counts):
            colour = "white" if shares[row, column] > 0.55 else "black"
            axes.text(column, row, str(count), ha="center", va="center", color=colour)


def _curves(folder: Path, metrics: Metrics, scored: Scored) -> None:
    classes = tuple(metrics.classes)
    shown = [case_index(classes)] if len(classes) == 2 and not scored.multi_label else range(len(classes))
    with (
        plot(folder / "roc", "ROC", "1 - specificity", "Sensitivity") as roc,
        plot(folder / "precision-recall", "Precision and recall", "Recall", "Precision") as pr,
    ):
        for at in shown:
            if area := metrics.classes[classes[at]].metrics["roc_auc"]:
                known = ~np.isnan(scored.targets[:, at])
                truth, scores = scored.targets[known, at], scored.probabilities[known, at]
                roc.plot(*roc_curve(truth, scores)[:2], label=f"{classes[at]} ({area.value:.2f})")
                pr.step(*precision_recall_curve(truth, scores)[1::-1], where="post")
        if roc.lines:
            roc.legend(loc="lower right", fontsize=9 if len(shown) < 6 else 5.5)
        roc.plot([0, 1], [0, 1], ":", color=GREY)
        for axes in roc, pr:
            axes.set(xlim=_UNIT, ylim=_UNIT)


def _reliability(folder: Path, scored: Scored) -> None:
    stated, happened, known = reliability(scored)
    counts, promised, kept = (
        np.histogram(stated[known], BINS, (0, 1), weights=weights)[0]
        for weights in (None, stated[known], happened[known].astype(float))
    )
    used = counts > 0
    with plot(
        folder / "reliability", "Reliability (area: answers)", "Stated probability", "Share that came true"
    ) as axes:
        axes.plot([0, 1], [0, 1], ":", color=GREY)
        sizes = 8 + 250 * counts[used] / counts.max()
        axes.scatter(promised[used] / counts[used], kept[used] / counts[used], sizes, alpha=0.75, clip_on=False)
        axes.set(xlim=_UNIT, ylim=_UNIT)


def _slices(folder: Path, report: Report) -> None:
    metric = report.primary if report.multi_label else "accuracy"  # A slice often holds one class alone.
    judged = [(part.name[:40], found) for part in report.slices if (found := getattr(part, metric))][:60]
    with plot(folder / "slices", f"By slice: {spelled(metric)}", "", "", (7.6, 1 + 0.24 * len(judged))) as axes:
        for row, (_, found) in enumerate(judged):
            axes.plot([found.low, found.high], [row, row], color=BLUE, linewidth=1)
            axes.plot(found.value, row, "o", color=BLUE, markersize=4)
        if overall := report.test.overall[metric]:
            axes.axvline(overall.value, linestyle=":", color=GREY)
        axes.set_yticks(range(len(judged)), [name for name, _ in judged])
        axes.invert_yaxis()
