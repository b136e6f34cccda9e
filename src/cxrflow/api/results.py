"""What a `Workspace` gives back. Nothing here imports a library that would change the caller's process."""

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cxrflow.errors import CxrflowError, UsageError
from cxrflow.model_version import Listed, Version

if TYPE_CHECKING:
    import pandas as pd

    from cxrflow.inference.predictor import Predictor


@dataclass(frozen=True, repr=False)
class RunResult:
    """If nothing had changed, `version` is None, and the verdicts are those of the version that it is the `same_as`."""

    recipe: str
    model: str
    version: int | None = None
    same_as: int | None = None
    gate: str | None = None
    gate_reason: str | None = None
    comparison: str | None = None
    comparison_reason: str | None = None
    metrics: dict[str, float] | None = None  # On the test data, the recipe's primary one first.
    headline: str | None = None
    report: str | None = None  # The model card.
    error: str | None = None  # The step at which the run stopped, and why.

    @property
    def predictions(self) -> "pd.DataFrame":
        """The answer for each test and external image."""
        from cxrflow.tables import read_predictions

        if not self.report or not (path := Path(self.report).with_name("predictions.csv")).exists():
            raise CxrflowError(f"this workspace has no predictions of {self.recipe}")
        return read_predictions(path)

    def as_json(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "error" or value}

    def __repr__(self) -> str:
        if self.error:
            return f"{self.recipe} stopped at {self.error}"
        version = f"{self.model}/{self.version or self.same_as}" + ("" if self.version else " (unchanged)")
        return f"{version}: {self.headline}\ngate {self.gate}: {self.gate_reason}\ncomparison: {self.comparison}"


@dataclass(frozen=True, repr=False, eq=False)
class CrossValidation:
    """`metrics`, `intervals`, `classes` and `probes` are pooled over the folds. NaN stands for too small to judge."""

    recipe: str
    headline: str
    metrics: dict[str, float]
    intervals: dict[str, tuple[float, float]]  # 95%.
    folds: "pd.DataFrame"
    classes: "pd.DataFrame"
    probes: "pd.DataFrame"
    findings: list[str]  # Of the shortcut audit.
    notes: list[str]  # On the data.
    predictions: "pd.DataFrame"  # Each image's answer, from the fold that held it out.
    folder: Path
    run_id: str  # In MLflow.

    def as_json(self) -> dict[str, Any]:
        tables = {
            name: json.loads(getattr(self, name).reset_index().to_json(orient="records"))
            for name in ("folds", "classes", "probes")
        }
        paths = {"predictions": str(self.folder / "predictions.csv"), "folder": str(self.folder)}
        return vars(self) | tables | paths

    def __repr__(self) -> str:
        shown = self.folds[["images", "groups", "balanced_accuracy", "roc_auc", "border_roc_auc", "metadata_roc_auc"]]
        title = f"{self.recipe}, pooled over {len(shown)} folds: {self.headline}"
        return "\n".join([title, shown.round(3).to_string(), *(f"note: {text}" for text in self.notes)])


@dataclass(frozen=True, repr=False)
class DataCheck:
    sources: dict[str, dict[str, Any]]
    problems: list[str]  # These would stop a run.
    notes: list[str]
    report: Path

    @property
    def ok(self) -> bool:
        return not self.problems

    @property
    def table(self) -> "pd.DataFrame":
        """A row for each source."""
        rows = (
            {"source": name, **{key: of[key] for key in ("images", "patients")}, **of["splits"], "labels": of["labels"]}
            for name, of in self.sources.items()
        )
        return _frame(rows).set_index("source")

    def __repr__(self) -> str:
        remarks = [*(f"problem: {text}" for text in self.problems), *(f"note: {text}" for text in self.notes)]
        return "\n".join([self.table.to_string(), *remarks])


class Versions(list[Listed]):
    @property
    def table(self) -> "pd.DataFrame":
        """A row for each version, with its metrics on test data."""
        return _frame(
            {"model": of.name, "version": of.number, "aliases": ", ".join(of.aliases), "gate": of.gate}
            | {"status": of.status or "", **of.metrics}
            for of in self
        )

    def __repr__(self) -> str:
        return str(self.table.to_string(index=False)) if self else "no versions"


@dataclass(frozen=True)
class Monitored:
    """How one version has done in one role. A metric is missing where too few patients have a label."""

    version: int
    shadow: bool
    answers: int
    labelled: int
    metrics: dict[str, float]  # The recipe's primary one first.
    intervals: dict[str, tuple[float, float]]  # 95%.
    promised: dict[str, float]  # By its evaluation.
    refused: int
    falls: list[str]  # Clearly below a floor.
    comparison: str | None  # Of a shadow, with the version that answered.
    comparison_reason: str | None
    report: str
    run_id: str  # In MLflow.


class Monitoring(list[Monitored]):
    @property
    def table(self) -> "pd.DataFrame":
        """A row for each version and role."""
        return _frame(
            {key: getattr(of, key) for key in ("version", "shadow", "answers", "labelled")} | of.metrics for of in self
        )

    def __repr__(self) -> str:
        return str(self.table.to_string(index=False)) if self else "no answers"


@dataclass(frozen=True, repr=False)
class Model:
    """A registered version, loaded."""

    version: Version
    predictor: "Predictor"

    def predict(self, image: str | Path | bytes) -> dict[str, Any]:
        """The endpoint's answer for a file, or for its bytes."""
        from cxrflow.imaging.decode import read_image

        if not isinstance(image, str | os.PathLike | bytes):
            raise UsageError(f"predict takes the path of one image file, or its bytes, and not {type(image).__name__}")
        data = image if isinstance(image, bytes) else read_image(Path(image).expanduser())
        return {**self.predictor.predict(data), "model": self.version.identity}

    def __repr__(self) -> str:
        return f"Model({self.version}: {', '.join(self.predictor.bundle.classes)}; gate {self.version.gate})"


def _frame(rows: Iterable[dict[str, Any]]) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(rows)
