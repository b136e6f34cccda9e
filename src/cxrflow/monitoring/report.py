"""What `monitor` writes: a page with plots, its figures as JSON, and a table of every answer."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

import matplotlib
import pandas as pd

from cxrflow.evaluation import plots
from cxrflow.evaluation.metrics import spelled
from cxrflow.files import write_json
from cxrflow.monitoring.performance import FORMAT, Judged, Performance
from cxrflow.pages import data_url, render
from cxrflow.tables import write_frame

PAGE, FIGURES, PLOTS, ANSWERS = "monitor.html", "monitor.json", "plots", "answers.csv"


def write_report(folder: Path, model: str, found: Sequence[tuple[Performance, Judged]], notes: Sequence[str]) -> None:
    """None of it names an answer, so it can go to MLflow."""
    sections = []
    for at, (performance, judged) in enumerate(found):
        drawn = folder / PLOTS / f"{at + 1}-{performance.title.replace(' ', '-')}"
        drawn.mkdir(parents=True)
        with matplotlib.rc_context(plots.STYLE):
            _over_time(drawn, performance)
            if performance.metrics and performance.metrics.judged:
                plots.draw_answers(drawn, performance.metrics, judged.scored)
        sections.append((performance, {path.stem: data_url(path.read_bytes()) for path in drawn.iterdir()}))
    sections.sort(key=lambda section: (section[0].last.date(), not section[0].shadow), reverse=True)
    page = render("monitor.html", model=model, sections=sections, notes=notes, spelled=spelled, made=datetime.now(UTC))
    (folder / PAGE).write_text(page, encoding="utf-8")
    figures = [performance.model_dump(mode="json") for performance, _ in found]
    write_json(folder / FIGURES, {"format": FORMAT, "model": model, "notes": list(notes), "versions": figures})


def write_answers(folder: Path, rows: pd.DataFrame) -> None:
    """For looking up which version gave an answer, and what it said. It stays in the workspace."""

    def listed(column: str) -> list[str]:
        return ["|".join(map(str, names)) if isinstance(names, list) else "" for names in rows[column].tolist()]

    table = rows[["id", "version", "shadow", "refusal", "uncertain"]].assign(
        time=rows["time"].dt.strftime("%Y-%m-%dT%H:%M:%SZ"),
        answer=listed("called"),
        truth=listed("present"),
        label_from=rows["source"],
        probabilities=listed("probabilities"),
        probabilities_of=listed("classes"),
    )
    write_frame(folder / ANSWERS, table)


def _over_time(folder: Path, performance: Performance) -> None:
    primary = performance.primary
    points = [(period.start, found) for period in performance.periods if (found := period.metrics[primary])]
    if not points:
        return
    with plots.plot(folder / "over-time", f"Over time: {spelled(primary)}", "", "", (7.6, 2.8)) as axes:
        places = range(len(points))
        axes.vlines(places, [found.low for _, found in points], [found.high for _, found in points], plots.BLUE, lw=1)
        axes.plot(places, [found.value for _, found in points], "o", color=plots.BLUE, label="served")
        if promised := performance.promised and performance.promised.overall[primary]:
            axes.axhspan(promised.low, promised.high, color=plots.GREY, alpha=0.25, lw=0, label="on test data")
        if floor := performance.floors.get(primary):
            axes.axhline(floor, linestyle="--", color=plots.ORANGE, label="floor")
        axes.set_xticks(places, [str(start) for start, _ in points], rotation=0 if len(points) < 8 else 60)
        axes.set_xlim(-0.5, len(points) - 0.5)
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
