"""The one predictor. Evaluation, the MLflow pyfunc, the command line and the endpoint all answer through it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from cxrflow.errors import CxrflowError
from cxrflow.imaging.decode import decode
from cxrflow.imaging.parallel import in_chunks
from cxrflow.imaging.radiograph import Grey
from cxrflow.imaging.transforms import prepare, thumbnail
from cxrflow.inference.bundle import GOLDEN, GUARD, HEAD, NETWORK, Bundle
from cxrflow.inference.calibration import Floats
from cxrflow.inference.guard import Guard
from cxrflow.inference.runtime import CompiledNetwork
from cxrflow.recipes.schema import Preprocess

Item = TypeVar("Item")


class Scorer:
    """Prepared pixels to a logit for each class."""

    def __init__(self, folder: Path, size: int) -> None:
        self._network = CompiledNetwork(folder / NETWORK, size)
        self._head = np.load(folder / HEAD) if (folder / HEAD).exists() else None

    def __call__(self, pixels: Grey) -> Floats:
        output = self._network(pixels)
        if self._head is not None:
            output = output @ self._head[:-1] + self._head[-1]
        # A single output is the first class's log-odds against the second.
        return np.append(output, 0.0) if len(output) == 1 else output

    def many(self, load: Callable[[Item], Grey], items: Sequence[Item], title: str) -> Floats:
        chunks = in_chunks(lambda item: self(load(item)), items, title, 64)
        return np.array([logits for _, results in chunks for logits in results], float)


@dataclass(frozen=True)
class Admitted:
    """An image that the guard let through."""

    full: Grey
    thumbnail: Grey
    prepared: Grey


class Predictor:
    def __init__(self, folder: Path) -> None:
        """Load a bundle, and check that on this machine it gives the answers that it was made with."""
        self.folder = folder
        self.bundle = Bundle.read(folder)
        self.bundle.verify(folder)
        self.scorer = Scorer(folder, self.bundle.preprocess.size)
        self.guard = Guard(folder / GUARD)
        # Logits are compared, since a saturated probability would hide a fault. A probability moves at most
        # half as far as the logits behind it.
        found = golden_logits(self.scorer, np.load(folder / GOLDEN), self.bundle.preprocess)
        allowed = self.bundle.tolerance / self.bundle.calibration.scale
        if not np.allclose(found, self.bundle.golden, rtol=1e-4, atol=allowed):
            raise CxrflowError("the model does not give its golden answers on this machine")

    def admit(self, data: bytes) -> Admitted:
        image = decode(data)
        small = thumbnail(image.pixels)
        self.guard.check(image, small)
        return Admitted(image.pixels, small, prepare(image.pixels, self.bundle.preprocess))

    def probabilities(self, load: Callable[[Item], Grey], items: Sequence[Item], title: str) -> Floats:
        logits = self.scorer.many(load, items, title).reshape(len(items), len(self.bundle.classes))
        return self.bundle.calibration.probabilities(logits)

    def answer(self, image: Admitted) -> dict[str, Any]:
        calibration, classes = self.bundle.calibration, self.bundle.classes
        probabilities = calibration.probabilities(self.scorer(image.prepared)[None])
        called = [name for name, yes in zip(classes, calibration.decisions(probabilities)[0], strict=True) if yes]
        return {
            **({"labels": called} if calibration.multi_label else {"label": called[0]}),
            "probabilities": dict(zip(classes, probabilities[0].round(6).tolist(), strict=True)),
            "uncertain": bool(calibration.uncertain(probabilities)[0]),
        }

    def predict(self, data: bytes) -> dict[str, Any]:
        return self.answer(self.admit(data))


def golden_logits(scorer: Scorer, images: Grey, steps: Preprocess) -> Floats:
    return np.array([scorer(prepare(image, steps)) for image in images], float)
