"""Everything that evaluation found. It goes to MLflow, so it holds no patient id, file name or DICOM tag."""

from pathlib import Path

from pydantic import BaseModel

from cxrflow.evaluation.audit import Audit
from cxrflow.evaluation.comparison import Comparison
from cxrflow.evaluation.gate import External, Verdict
from cxrflow.evaluation.metrics import Metrics
from cxrflow.evaluation.slices import Slice

FILE = "evaluation.json"


class GuardTrial(BaseModel, frozen=True):
    images: str
    count: int
    refused: int
    should_refuse: bool


class Report(BaseModel, frozen=True):
    format: int = 1
    gate: Verdict
    comparison: Comparison
    audit: Audit
    test: Metrics
    slices: list[Slice]
    external: dict[str, External]
    uncertain_share: float
    guard: list[GuardTrial]
    precision: str = "float32"  # Of every figure but the fallback's.
    fallback: Metrics | None = None

    @classmethod
    def read(cls, folder: Path) -> "Report":
        return cls.model_validate_json((folder / FILE).read_bytes())

    def headline(self) -> dict[str, float]:
        return {name: estimate.value for name, estimate in self.test.overall.items() if estimate}

    def flat(self) -> dict[str, float]:
        """For MLflow's table of metrics."""
        values = {"test/uncertain_share": self.uncertain_share}
        scopes = {"test": self.test} | {f"external/{name}": source.metrics for name, source in self.external.items()}
        for scope, metrics in scopes.items():
            estimates = dict(metrics.overall)
            for label, of_class in metrics.classes.items():
                estimates |= {f"{label}/{name}": value for name, value in of_class.metrics.items()}
            values |= {f"{scope}/{name}": estimate.value for name, estimate in estimates.items() if estimate}
        for name, probe in self.audit.probes.items():
            if probe.balanced_accuracy and name != "model":
                values[f"audit/{name}"] = probe.balanced_accuracy.value
        return values
