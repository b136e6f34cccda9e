"""From examples to the network files of a bundle."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from cxrflow.inference.bundle import NETWORK
from cxrflow.recipes.schema import Recipe
from cxrflow.training.batches import Examples
from cxrflow.training.export import export
from cxrflow.training.fit import Epoch, best_epoch, fit
from cxrflow.training.hardware import choose_hardware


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
    checkpoints: Path,
    on_epoch: Callable[[int, Epoch], None],
) -> Fitted:
    hardware = choose_hardware(recipe.train.require_gpu)
    model, history = fit(recipe, train, validation, hardware, checkpoints, on_epoch)
    export(model, bundle / NETWORK)
    kept, trained_on = best_epoch(history), f"{hardware.device}, {hardware.policy}"
    facts = {"parameters": str(model.count_params()), "trained_on": trained_on, "epoch_kept": str(kept)}
    summary = (
        f"{model.count_params():,} parameters ({trained_on}); kept epoch {kept} of {len(history)}, "
        f"validation accuracy {history[kept - 1]['val_accuracy']:.3f}"
    )
    return Fitted(history, facts, summary)
