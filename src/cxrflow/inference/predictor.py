"""The one predictor. Evaluation, the MLflow pyfunc, the command line and the endpoint all answer through it."""

from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from cxrflow.errors import CxrflowError
from cxrflow.imaging.decode import decode
from cxrflow.imaging.radiograph import Grey, Radiograph
from cxrflow.imaging.transforms import prepare, thumbnail
from cxrflow.inference.bundle import FAST_HEAD, GOLDEN, GUARD, HEAD, Bundle, Precision, network_file
from cxrflow.inference.calibration import Calibration, Floats
from cxrflow.inference.guard import Guard
from cxrflow.inference.heads import Trees, load_head
from cxrflow.inference.runtime import CompiledNetwork, has_bfloat16, has_int8
from cxrflow.recipes.schema import Preprocess


class Scorer:
    """Prepared pixels to a logit for each class."""

    def __init__(self, folder: Path, size: int, precision: Precision = "float32") -> None:
        self.network = CompiledNetwork(folder / network_file(precision), size, precision)
        self.head = load_head(folder / (HEAD if precision == "float32" else FAST_HEAD))

    def __call__(self, pixels: Grey, alone: bool = False) -> Floats:
        return np.asarray(self.head(self.network(pixels, alone)[None])[0])


@dataclass(frozen=True)
class Admitted:
    """An image that the guard let through."""

    full: Grey
    thumbnail: Grey
    prepared: Grey


class Predictor:
    def __init__(self, folder: Path, exact: bool = False) -> None:
        """Load a bundle, in the lowest precision that gives on this machine the answers that it was made with.

        `bundle` then holds that precision's calibration. `exact` asks for float32.
        """
        self.folder = folder
        self.bundle = Bundle.read(folder)
        self.bundle.verify(folder)
        self.guard = Guard(folder / GUARD)
        fast = None if exact else self.bundle.fast
        if fast and self._load(fast.precision, fast.calibration, fast.golden):
            return
        if not self._load("float32", self.bundle.calibration, self.bundle.golden):
            raise CxrflowError("the model does not give its golden answers on this machine")

    def __reduce__(self) -> tuple[object, ...]:
        """Another process loads the bundle for itself."""
        return Predictor, (self.folder, self.precision == "float32")

    @property
    def precision(self) -> Precision:
        return self.scorer.network.precision

    def _load(self, precision: Precision, calibration: Calibration, golden: list[list[float]]) -> bool:
        if (precision == "bfloat16" and not has_bfloat16()) or (precision == "int8" and not has_int8()):
            return False
        self.scorer = Scorer(self.folder, self.bundle.preprocess.size, precision)
        # Logits are compared, since a saturated probability would hide a fault. A probability moves at most
        # half as far as the logits behind it.
        found = golden_answers(self.scorer, np.load(self.folder / GOLDEN), self.bundle.preprocess)
        if agrees := np.allclose(found, golden, rtol=1e-4, atol=self.bundle.tolerance / calibration.scale):
            self.bundle = self.bundle.model_copy(update={"calibration": calibration, "golden": golden})
        return bool(agrees)

    def spread_lone_images(self) -> None:
        """For an endpoint: a caller who is alone waits less, and the network takes twice the memory."""
        golden = np.load(self.folder / GOLDEN)
        self.scorer.network.spread_lone_images(prepare(image, self.bundle.preprocess) for image in golden)

    def admit(self, data: bytes) -> Admitted:
        image = decode(data)
        return self.admit_decoded(image, thumbnail(image.pixels))

    def admit_decoded(self, image: Radiograph, small: Grey, prepared: Grey | None = None) -> Admitted:
        """`small` is its thumbnail. It is `prepared` already if another model with the same steps has had it."""
        self.guard.check(image, small)
        prepared = prepare(image.pixels, self.bundle.preprocess) if prepared is None else prepared
        return Admitted(image.pixels, small, prepared)

    def answer(self, image: Admitted, alone: bool = False) -> dict[str, Any]:
        calibration, classes = self.bundle.calibration, self.bundle.classes
        probabilities = calibration.probabilities(self.scorer(image.prepared, alone)[None])
        called = list(compress(classes, calibration.decisions(probabilities)[0]))
        doubts = calibration.doubts(probabilities)[0]
        return {
            **({"labels": called} if calibration.multi_label else {"label": called[0]}),
            "probabilities": dict(zip(classes, probabilities[0].round(6).tolist(), strict=True)),
            "thresholds": self.bundle.thresholds,
            "uncertain": bool(doubts.any()),
            **({"uncertain_labels": list(compress(classes, doubts))} if calibration.multi_label else {}),
        }

    def predict(self, data: bytes) -> dict[str, Any]:
        return self.answer(self.admit(data))


def golden_answers(scorer: Scorer, images: Grey, steps: Preprocess) -> Floats:
    """Logits or, under trees, features: a rounding error on another processor can flip a tree's vote."""
    answer = scorer.network if isinstance(scorer.head, Trees) else scorer
    return np.array([answer(prepare(image, steps)) for image in images], float)
