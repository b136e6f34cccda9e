"""From examples to the network files of a bundle."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cxrflow.inference.bundle import HEAD, NETWORK
from cxrflow.recipes.schema import Recipe
from cxrflow.training.batches import Examples
from cxrflow.training.export import export
from cxrflow.training.fit import Epoch, best_epoch, fit
from cxrflow.training.frozen import embed, place_backbone
from cxrflow.training.hardware import choose_hardware
from cxrflow.training.heads import fit_head
from cxrflow.training.networks import pretrained_weights


@dataclass(frozen=True)
class Fitted:
    history: list[Epoch]
    facts: dict[str, str]
    summary: str


def train_model(
    recipe: Recipe,
    train: Examples,
    validation: Examples,
    bundle: Path,
    cache: Path,
    checkpoints: Path,
    on_epoch: Callable[[int, Epoch], None],
) -> Fitted:
    hardware = choose_hardware(recipe.train.require_gpu)
    if pretrained_weights(recipe):
        return _train_head(recipe, train, validation, bundle, cache)
    model, history = fit(recipe, train, validation, hardware, checkpoints, on_epoch)
    export(model, bundle / NETWORK)
    kept, trained_on = best_epoch(history), f"{hardware.device}, {hardware.policy}"
    facts = {"parameters": str(model.count_params()), "trained_on": trained_on, "epoch_kept": str(kept)}
    summary = (
        f"{model.count_params():,} parameters ({trained_on}); kept epoch {kept} of {len(history)}, "
        f"validation accuracy {history[kept - 1]['val_accuracy']:.3f}"
    )
    return Fitted(history, facts, summary)


def _train_head(recipe: Recipe, train: Examples, validation: Examples, bundle: Path, cache: Path) -> Fitted:
    parameters = place_backbone(recipe, bundle, cache)
    features, new = embed(recipe, bundle, cache, [train, validation])
    np.save(bundle / HEAD, fit_head(features, train, validation, recipe.multi_label))
    cached = sum(map(len, features)) - new
    summary = f"a linear head on frozen {recipe.network.name} ({new:,} images embedded, {cached:,} cached)"
    return Fitted([], {"parameters": str(parameters), "trained_on": "CPU, float32"}, summary)
