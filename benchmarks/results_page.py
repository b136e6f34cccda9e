"""The results page, from the outputs of the runs that `results.py` has made."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.metrics import precision_recall_curve, roc_auc_score, roc_curve

from cxrflow.evaluation.bootstrap import Resamples
from cxrflow.evaluation.metrics import Estimate, Figures, Metrics, estimate
from cxrflow.evaluation.report import Report
from cxrflow.files import read_json
from cxrflow.recipes.loading import load_recipe
from cxrflow.steps.train import Trained
from cxrflow.steps.validate import Checked

COVID, VIEWS = "covid-19", ("AP", "PA")
TARGETS = "Targets"
RECOMMENDED = ("covid", "pneumonia", "findings")
LEFT_OUT = ("shenzhen", "cohen", "nih")
THIRD_PAPERS_MIX = {COVID: 284, "normal": 310, "bacterial": 330, "viral": 327}


@dataclass(frozen=True)
class Paper:
    model: str
    heading: str
    metric: str
    claims: dict[str, float]
    remark: str


PAPERS = (
    Paper(
        "covid",
        "First paper: COVID-19 or normal",
        "accuracy",
        {"covid-cnn9": 0.985},
        "",
    ),
    Paper(
        "findings-24",
        "Second paper: 24 classes",
        "roc_auc",
        {"findings-cnn-adam": 0.5, "findings-cnn-sgd": 0.5},
        "The paper also claims 100% accuracy; a ROC AUC of 0.50 is chance. Its CT images are out of scope: cxrflow "
        "takes frontal chest X-rays only.",
    ),
    Paper(
        "pneumonia",
        "Third paper: four classes",
        "accuracy",
        {
            "pneumonia-covirnet": 0.9578,
            "pneumonia-covirnet-lr": 0.9279,
            "pneumonia-covirnet-mlp": 0.9446,
            "pneumonia-covirnet-gb": 0.9523,
            "pneumonia-covirnet-bt": 0.9613,
            "pneumonia-covirnet-rf": 0.9729,
            "pneumonia-xception": 0.8822,
            "pneumonia-resnet101": 0.888,
            "pneumonia-mobilenetv2": 0.9035,
            "pneumonia-densenet201": 0.9419,
        },
        "The five heads share CoVIRNet's network, and its training time.",
    ),
)

INTRODUCTION = """# Results

`make results DATA=FOLDER` writes this page, a section at a time. [Models](models.md) has the method and the choices
behind it, and [Figures](figures.md) describes `DATA` and the machine. Intervals are 95%, from a bootstrap over patient
groups. In the papers' sections:

| Column | Meaning |
|---|---|
| Paper's protocol | Split at random by image, with copies kept. Such a run can never pass the gate |
| By patient | Split by patient group, with copies removed. Every column to its right is from this run |
| Border | The same metric from the image border alone; balanced, where the metric is accuracy |
| Actualmed | ROC AUC for COVID-19 at a hospital that no model was trained or tuned on |
| Precision, recall, F1 | Means over the classes that have ten patient groups in the test data |
| Training | The epochs run, and their median time |
"""


@dataclass(frozen=True)
class Outcome:
    folder: Path
    report: Report
    trained: Trained

    @classmethod
    def read(cls, folder: Path) -> "Outcome":
        return cls(folder, Report.read(folder / "evaluate"), Trained.read(folder / "train"))

    def predictions(self, split: str) -> pd.DataFrame:
        table = pd.read_csv(self.folder / "evaluate" / "predictions.csv", keep_default_na=False, dtype={"group": str})
        return table[table["split"] == split]

    def epochs(self) -> str:
        start = ", from a random start" * ("-untrained" in (self.folder / "train/recipe.yaml").read_text())
        return f"{len(self.trained.history)} of {load_recipe(self.folder.stem).train.epochs} epochs{start}"

    def training(self) -> str:
        return f"{self.epochs()}, {np.median([epoch['seconds'] for epoch in self.trained.history]):.1f} s each"


def write_page(runs: Path, page: Path) -> None:
    """The papers take days, so a section whose runs are not all there stays as it is."""
    pictures = page.with_suffix("")
    pictures.mkdir(exist_ok=True)
    old = re.split(r"(?m)^(?=## )", page.read_text("utf-8"))[1:] if page.exists() else []
    sections = {text.partition("\n")[0].removeprefix("## "): text for text in old}

    def rewrite(heading: str, needed: Iterable[str], parts: Iterable[str]) -> None:
        if all((runs / name).exists() for name in needed):
            sections[heading] = "\n\n".join([f"## {heading}", *parts])

    rewrite(TARGETS, [*RECOMMENDED, *(f"covid.{name}" for name in LEFT_OUT)], _targets(runs))
    for paper in PAPERS:
        needed = [f"{name}.{by}" for name in paper.claims for by in ("patient", "image")]
        rewrite(paper.heading, needed, _paper(runs, paper, pictures))
    parts = [sections[heading] for heading in (TARGETS, *(paper.heading for paper in PAPERS)) if heading in sections]
    page.write_text("\n".join(part.rstrip() + "\n" for part in (INTRODUCTION, *parts)), encoding="utf-8")


def _paper(runs: Path, paper: Paper, pictures: Path) -> Iterator[str]:
    outcomes, rows = {name: Outcome.read(runs / f"{name}.patient") for name in paper.claims}, []
    for name, outcome in outcomes.items():
        by_image, report = Outcome.read(runs / f"{name}.image"), outcome.report
        border = report.audit.probes["border"]
        rows.append(
            [
                f"`{name}`",
                f"{paper.claims[name]:.3f}",
                f"{_value(by_image.report.test.overall[paper.metric])} ({by_image.epochs()})",
                _interval(report.test.overall[paper.metric]),
                _value(border.roc_auc if paper.metric == "roc_auc" else border.balanced_accuracy),
                _interval(report.external["actualmed"].metrics.classes[COVID].metrics["roc_auc"]),
                *(f"{_mean(report.test, metric):.3f}" for metric in ("precision", "sensitivity", "f1")),
                outcome.training(),
                report.gate.outcome,
            ]
        )
    remarks = [f"The metric is {_NAMES[paper.metric]}.", paper.remark]
    notes = Checked.read(runs / f"{next(iter(paper.claims))}.image" / "validate").validation.notes
    if absent := [note.split()[1] for note in notes if " has no images" in note]:
        remarks.append(f"Absent from the data: {', '.join(absent)}.")
    hardware = sorted({outcome.trained.lineage["trained_on"] for outcome in outcomes.values()})
    yield textwrap.fill(" ".join([*filter(None, remarks), f"Trained on: {'; '.join(hardware)}."]), 120)
    header = ["Recipe", "Claim", "Paper's protocol", "By patient", "Border", "Actualmed", "Precision", "Recall", "F1"]
    yield _table([*header, "Training", "Gate"], rows)
    _draw_curves(outcomes, pictures / f"{paper.model}.png")
    yield f"![ROC and precision-recall curves]({pictures.name}/{paper.model}.png)"


def _targets(runs: Path) -> Iterator[str]:
    covid, pneumonia, findings = outcomes = [Outcome.read(runs / name) for name in RECOMMENDED]
    unseen = {name: Outcome.read(runs / f"covid.{name}").report.external[name] for name in LEFT_OUT}
    test = Figures(metrics=covid.report.test, views=covid.report.views)
    actualmed, rsna = covid.report.external["actualmed"], covid.report.stand_ins["rsna"]

    def row(recipe: str, what: str, found: Sequence[Estimate | None], target: float | None) -> list[str]:
        met = "" if target is None else "yes" if found[0] and found[0].value >= target else "no"
        return [f"`{recipe}`", what, _interval(found[0]), *map(_value, found[1:]), f"{target or ''}", met]

    def of_covid(what: str, figures: Figures, metric: str, target: float | None = None) -> list[str]:
        parts = [figures.metrics, *map(figures.views.get, VIEWS)]
        return row(
            "covid",
            f"{what}: {_NAMES[metric]}",
            [part and part.classes[COVID].metrics[metric] for part in parts],
            target,
        )

    areas = [part.overall["roc_auc"] for part in (findings.report.test, *map(findings.report.views.get, VIEWS))]
    yield _table(
        ["Recipe", "Figure", "Measured", "Within AP", "Within PA", "Target", "Met"],
        [
            of_covid("Test data, real cases", test, "sensitivity"),
            of_covid("Test data", test, "specificity"),
            of_covid("Actualmed", actualmed, "roc_auc", 0.95),
            of_covid("Actualmed", actualmed, "sensitivity", 0.9),
            of_covid("Actualmed", actualmed, "specificity", 0.8),
            of_covid("Shenzhen, left out", unseen["shenzhen"], "specificity", 0.95),
            of_covid("Cohen, left out", unseen["cohen"], "sensitivity", 0.85),
            of_covid('NIH\'s "No Finding", left out', unseen["nih"], "specificity"),
            of_covid("RSNA's test images, opacity against normal", rsna, "sensitivity", 0.9),
            of_covid("RSNA's test images, opacity against normal", rsna, "specificity", 0.9),
            row(
                "pneumonia",
                "Accuracy on the paper's sources, at its mix",
                [_at_the_papers_mix(pneumonia), None, None],
                0.9,
            ),
            row("findings", f"Mean ROC AUC of {len(findings.report.test.judged)} findings", areas, 0.82),
        ],
    )
    external = covid.predictions("external")
    by_view = roc_auc_score(external["truth"] == COVID, external["view"] == "AP")
    yield textwrap.fill(
        "A dash stands for too few patients, or no recorded view. A source that is left out sets no threshold either. "
        f"Actualmed has {len(external)} labelled images, and the view alone (AP for COVID-19) has a ROC AUC of "
        f"{by_view:.2f} there.",
        120,
    )
    yield _table(
        ["Recipe", "ROC AUC", "Balanced accuracy", "Border's ROC AUC", "Served in", "Cold run", "Weekly", "Gate"],
        (
            [
                f"`{name}`",
                _interval(outcome.report.test.overall["roc_auc"]),
                _interval(outcome.report.test.overall["balanced_accuracy"]),
                _value(outcome.report.audit.probes["border"].roc_auc),
                outcome.report.precision,
                *(f"{seconds:.0f} s" for seconds in read_json(outcome.folder / "seconds.json")),
                outcome.report.gate.outcome,
            ]
            for name, outcome in zip(RECOMMENDED, outcomes, strict=True)
        ),
    )
    yield textwrap.fill(
        "The cold run has empty caches and 95% of the images. The weekly one follows it, with the rest, and gives "
        "every figure here. Each is the six steps in one process. Their targets are 1,200 s and 120 s.",
        120,
    )
    for name, outcome in zip(RECOMMENDED, outcomes, strict=True):
        if outcome.report.gate.outcome == "failed":
            yield textwrap.fill(f"`{name}` fails the gate: {outcome.report.gate.reason}.", 120)


def _at_the_papers_mix(outcome: Outcome) -> Estimate | None:
    table = outcome.predictions("test")
    table = table[(table["source"] == "kermany") | ((table["source"] == "cohen") & (table["truth"] == COVID))]
    truth = np.column_stack([table["truth"] == label for label in THIRD_PAPERS_MIX])
    recalls = Resamples(table["group"]).share((table["truth"] == table["answer"]).to_numpy()[:, None], truth)
    return estimate(np.average(recalls, axis=1, weights=[*THIRD_PAPERS_MIX.values()]), table["group"].nunique())


def _draw_curves(outcomes: dict[str, Outcome], path: Path) -> None:
    """On the test data, by patient. With more than two classes, each is set against the rest and all are pooled."""
    figure = Figure((9, 4), layout="constrained")
    roc, pr = figure.subplots(1, 2)
    for name, outcome in outcomes.items():
        table, classes = outcome.predictions("test"), list(outcome.report.test.classes)
        classes = [COVID] if len(classes) == 2 else classes
        truth = np.concatenate([table["truth"] == label for label in classes])
        scores = np.concatenate([table[f"p({label})"] for label in classes])
        roc.plot(*roc_curve(truth, scores)[:2], label=name, linewidth=1)
        pr.step(*precision_recall_curve(truth, scores)[1::-1], where="post", linewidth=1)
    pooled = ", classes pooled" * (len(classes) > 1)
    roc.set(title=f"ROC, by patient{pooled}", xlabel="1 - specificity", ylabel="Sensitivity")
    pr.set(title=f"Precision and recall{pooled}", xlabel="Recall", ylabel="Precision", ylim=(0, 1.02))
    roc.legend(fontsize=8, frameon=False, loc="lower right")
    figure.savefig(path, dpi=100)


_NAMES = {"accuracy": "accuracy", "roc_auc": "ROC AUC", "sensitivity": "sensitivity", "specificity": "specificity"}


def _mean(metrics: Metrics, name: str) -> float:
    """A class that is judged and never called has no precision, and counts as 0."""
    judged = [of.metrics[name] for of in metrics.classes.values() if of.metrics["roc_auc"]]
    return float(np.mean([found.value if found else 0 for found in judged]))


def _value(found: Estimate | None) -> str:
    return f"{found.value:.3f}" if found else "-"


def _interval(found: Estimate | None) -> str:
    if found is None:
        return _value(found)
    return f"{found.value:.3f} ({found.low:.3f} to {found.high:.3f})"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *rows))
