"""How far recent inputs and scores have moved from what the model was trained on."""

from collections import deque
from collections.abc import Mapping

from cxrflow.imaging.radiograph import Grey
from cxrflow.imaging.statistics import Histogram, describe
from cxrflow.inference.bundle import SCORE
from cxrflow.serving import metrics

WINDOW = 500
ENOUGH = 100


class Drift:
    def __init__(self, reference: Mapping[str, Histogram]) -> None:
        self._reference = reference
        self._recent: deque[dict[str, float]] = deque(maxlen=WINDOW)

    def observe(self, thumbnail: Grey, score: float) -> None:
        self._recent.append({**describe(thumbnail), SCORE: score})

    def indices(self) -> dict[str, float]:
        """Empty until there are enough images to tell."""
        recent = self._recent.copy()
        if len(recent) < ENOUGH:
            return {}
        return {name: then.shift([seen[name] for seen in recent]) for name, then in self._reference.items()}

    def publish(self) -> None:
        indices = self.indices()
        for name in self._reference:
            metrics.DRIFT.labels(name).set(indices.get(name, 0))
