"""The precision that a bundle is served in, chosen by a rule on validation data and never by timing."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cxrflow.data.cache.features import Embedder, by_block
from cxrflow.evaluation.bootstrap import Resamples
from cxrflow.evaluation.metrics import Scored, Statistics
from cxrflow.inference.bundle import NETWORK, Precision, copy_network, network_file, remove_int8
from cxrflow.inference.calibration import Calibration, Floats, fit_calibration
from cxrflow.inference.heads import Head, Layers
from cxrflow.inference.runtime import CompiledNetwork, has_bfloat16, has_int8
from cxrflow.recipes.schema import Recipe
from cxrflow.training.examples import Examples
from cxrflow.training.heads import Table, fit_head, refit_output
from cxrflow.training.passes import training_pass
from cxrflow.training.quantizing import quantized_from

MAY_LOSE = {"roc_auc": 0.002, "balanced_accuracy": 0.005}
ENOUGH = 100  # With fewer validation images, a lower precision could pass by luck.
COMPARED = 32  # Validation images on which an embedder is held to OpenVINO's answers.
TOLERANCE = 0.001  # On any probability.
REFIT_ON = 2048  # Training images, at most.


@dataclass(frozen=True)
class Candidate:
    """The network in one precision, with its head and its calibration."""

    precision: Precision
    head: Head
    calibration: Calibration
    probabilities: Floats  # On the validation images.
    figures: dict[str, float]
    embedded: int

    def losses(self, other: "Candidate") -> dict[str, float]:
        return {name: other.figures[name] - self.figures[name] for name in MAY_LOSE}

    def may_replace(self, other: "Candidate") -> bool:
        return all(loss <= MAY_LOSE[name] for name, loss in self.losses(other).items())  # NaN is never within.


def lower_precisions(recipe: Recipe, validation: Examples) -> list[Precision]:
    """Those to try, the lowest first."""
    if (lowest := recipe.network.precision) == "float32" or len(validation.hashes) < ENOUGH:
        return []
    lower: list[Precision] = ["int8"] if lowest == "auto" and has_int8() else []
    return [*lower, "bfloat16"] if has_bfloat16() else lower


@dataclass(frozen=True)
class Fitting:
    recipe: Recipe
    train: Examples
    validation: Examples
    bundle: Path
    plots: Path
    cache: Path

    def candidate(self, precision: Precision, head: Head | None, embedder: Embedder | None = None) -> Candidate:
        """Without a `head`, one learns from the features of this very precision."""
        recipe = self.recipe
        network = self._network(precision)
        plain = training_pass(recipe, network, self.train.store, self.cache, embedder)

        def table(split: Examples, copies: int = 0) -> Table:
            found = plain.features.of(split.hashes, split.store.one, plain.title)
            for copy in range(copies):
                found += training_pass(recipe, network, split.store, self.cache, embedder, copy).of(split.hashes)
            per_image = split.targets, split.head_weights, split.case_weights
            repeated = (np.concatenate([values] * (1 + copies)) for values in per_image if values is not None)
            return Table(found, *repeated)

        validation = table(self.validation)
        if head is None:
            train = table(self.train, recipe.head.copies if recipe.head else 0)
            head = fit_head(recipe, train, validation, self.plots / precision)
        logits = by_block(head, validation.features)
        calibration = fit_calibration(logits, validation.targets, recipe)
        probabilities = calibration.probabilities(logits)
        scored = Scored(validation.targets, probabilities, calibration.decisions(probabilities), recipe.multi_label)
        statistics = Statistics(scored, Resamples(np.arange(len(logits)), draws=0))
        figures = {name: float(statistics.overall(name)[0]) for name in MAY_LOSE}
        return Candidate(precision, head, calibration, probabilities, figures, plain.features.embedded)

    def is_served_alike(self, exact: Candidate) -> bool:
        """Whether OpenVINO gives the answers that were fitted on an embedder's features."""
        images = self.validation.store.read(self.validation.hashes[:COMPARED])
        served = exact.calibration.probabilities(exact.head(np.stack(list(map(self._network("float32"), images)))))
        return bool(np.allclose(served, exact.probabilities[:COMPARED], rtol=0, atol=TOLERANCE))

    def _network(self, precision: Precision) -> CompiledNetwork:
        return CompiledNetwork(self.bundle / network_file(precision), self.recipe.preprocess.size, precision)

    def _in_int8(self, own: Layers | None) -> Candidate:
        """int8 moves the features too far for float32's head, so it gets another."""
        copy_network(quantized_from(self.bundle / NETWORK, self.recipe.preprocess, self.train, self.cache), self.bundle)
        if own is None:
            return self.candidate("int8", None)

        def features(precision: Precision) -> Floats:
            plain = training_pass(self.recipe, self._network(precision), self.train.store, self.cache)
            return plain.of(self.train.hashes[:REFIT_ON])[:]

        return self.candidate("int8", refit_output(own, features("float32"), features("int8")))

    def faster_than(self, exact: Candidate, own: Layers | None) -> tuple[Candidate | None, str]:
        """The lowest precision that keeps the answers, if there is one, and what was found.

        `own` is the network's output layer, if that is the head.
        """
        if self.recipe.network.precision == "float32":
            return None, "the recipe asks for float32"
        if len(self.validation.hashes) < ENOUGH:
            return None, f"under {ENOUGH} validation images are too few to judge a lower precision"
        found = []
        for precision in lower_precisions(self.recipe, self.validation):
            candidate = self._in_int8(own) if precision == "int8" else self.candidate("bfloat16", exact.head)
            changes = (f"{name.replace('_', ' ')} {-loss:+.4f}" for name, loss in candidate.losses(exact).items())
            found.append(f"{precision} against float32 on validation data: {', '.join(changes)}")
            if candidate.may_replace(exact):
                return candidate, "; ".join(found)
            remove_int8(self.bundle)
        return None, "; ".join(found) or "OpenVINO has no lower precision on this processor that the recipe allows"
