"""Everything that evaluation found. It goes to MLflow, so it holds no patient id, file name or DICOM tag."""

import json
from pathlib import Path

from pydantic import BaseModel

from cxrflow.evaluation.audit import Audit
from cxrflow.evaluation.comparison import Comparison
from cxrflow.evaluation.gate import External, Verdict
from cxrflow.evaluation.guard_trials import GuardTrial
from cxrflow.evaluation.metrics import Figures, Metrics
from cxrflow.evaluation.operating_points import OperatingPoint
from cxrflow.evaluation.slices import Slice
from cxrflow.files import require_format

FORMAT = 2
FILE = "evaluation.json"


class Report(BaseModel, frozen=True):
    format: int = FORMAT
    gate: Verdict
    comparison: Comparison = Comparison(outcome="none", reason="there is no champion")
    audit: Audit
    test: Metrics
    slices: list[Slice]
    external: dict[str, External]
    uncertain_share: float
    guard: list[GuardTrial]
    precision: str = "float32"  # Of every figure but the fallback's.
    fallback: Metrics | None = None
    primary: str = "balanced_accuracy"
    multi_label: bool = False
    refused: int = 0  # Test and external images that the guard turns away. They are in no figure but the guard's.
    views: dict[str, Metrics] = {}  # The test figures within AP and within PA.
    stand_ins: dict[str, Figures] = {}  # For each source that lends a contrast, on its own held-out images.
    operating_points: dict[str, list[OperatingPoint]] = {}  # On the test data.
    never_called: list[str] = []  # The classes that could not be calibrated.

    @classmethod
    def read(cls, folder: Path) -> "Report":
        return cls.parse((folder / FILE).read_bytes())

    @classmethod
    def parse(cls, content: bytes) -> "Report":
        fields = json.loads(content)
        require_format("the evaluation report", fields["format"], FORMAT)
        return cls.model_validate(fields)

    def write(self, folder: Path) -> None:
        (folder / FILE).write_text(self.model_dump_json(indent=2), encoding="utf-8")

    def figures(self) -> dict[str, float]:
        return {name: estimate.value for name, estimate in self.test.led_by(self.primary).items() if estimate}

    def headline(self) -> str:
        elsewhere = ", ".join(name for name in self.external if name in self.gate.unjudged)
        return self.test.headline(self.primary, self.multi_label) + (elsewhere and f"; not fully judged at {elsewhere}")

    def flat(self) -> dict[str, float]:
        """For MLflow's table of metrics."""
        values = {"test/uncertain_share": self.uncertain_share}
        scopes = {"test": self.test} | {f"external/{name}": source.metrics for name, source in self.external.items()}
        for scope, metrics in scopes.items():
            values |= {f"{scope}/{name}": value for name, value in metrics.flat().items()}
        for name, probe in self.audit.probes.items():
            if probe.balanced_accuracy and name != "model":
                values[f"audit/{name}"] = probe.balanced_accuracy.value
        return values
