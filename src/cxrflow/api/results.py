"""What a `Workspace` gives back."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cxrflow.inference.predictor import Predictor
    from cxrflow.registry.versions import Version


@dataclass(frozen=True)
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

    def as_json(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "error" or value}


@dataclass(frozen=True)
class DataCheck:
    sources: dict[str, dict[str, Any]]
    problems: list[str]  # These would stop a run.
    notes: list[str]
    report: Path

    @property
    def ok(self) -> bool:
        return not self.problems


@dataclass(frozen=True)
class Model:
    """A registered version, loaded."""

    version: "Version"
    predictor: "Predictor" = field(repr=False)

    def predict(self, image: str | Path | bytes) -> dict[str, Any]:
        """The endpoint's answer for a file, or for its bytes."""
        from cxrflow.imaging.decode import read_image

        data = image if isinstance(image, bytes) else read_image(Path(image))
        return {**self.predictor.predict(data), "model": self.version.identity}
