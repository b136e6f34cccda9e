"""The network of a bundle: trained, or taken as pretrained, once for all the recipes that share it."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cxrflow.data.cache.pixels import content_hash
from cxrflow.data.cache.sharing import bring
from cxrflow.errors import CxrflowError, first_line
from cxrflow.files import read_json, write_json
from cxrflow.inference.bundle import HEAD, NETWORK, copy_network
from cxrflow.inference.heads import Layers, load_head, save_head
from cxrflow.recipes.schema import Recipe
from cxrflow.training import networks
from cxrflow.training.cache import kept, key_of
from cxrflow.training.examples import Examples
from cxrflow.training.history import Epoch, best_epoch
from cxrflow.training.networks.onnx import convert, finished_logits
from cxrflow.training.networks.weights import identity_of

_RECORD = "record.json"


@dataclass(frozen=True)
class Network:
    history: list[Epoch]
    facts: dict[str, str]
    summary: str
    head: Layers | None  # Its own output layer, unless a head is to be fitted.


def place_network(
    recipe: Recipe,
    train: Examples,
    validation: Examples,
    bundle: Path,
    cache: Path,
    on_epoch: Callable[[int, Epoch], None],
) -> Network:
    """Put in `bundle` the network up to its features. TensorFlow is imported only if there is work for it."""
    require_hardware(recipe)
    if networks.is_frozen(recipe):
        folder, head = untrained_export(recipe, cache)
        copy_network(folder / NETWORK, bundle)
        return Network([], read_json(folder / _RECORD), f"frozen {Path(recipe.network.name).name}", head)
    if networks.is_own(recipe):  # One that cannot be exported must not be trained first.
        untrained_export(recipe, cache)

    key, trained = network_key(recipe, train, validation), False
    checkpoints = cache / "checkpoints" / key

    def make(scratch: Path) -> None:
        nonlocal trained
        bring(checkpoints.parent, key)
        _train(recipe, train, validation, checkpoints, on_epoch, scratch)
        trained = True

    folder = kept(cache / "networks" / key, make)
    shutil.rmtree(checkpoints, ignore_errors=True)
    copy_network(folder / NETWORK, bundle)
    history, facts = read_json(folder / _RECORD).values()
    if not trained:
        for number, epoch in enumerate(history, 1):
            on_epoch(number, epoch)
    summary = (
        f"{int(facts['parameters']):,} parameters ({facts['trained_on']}{'' if trained else '; trained earlier'}); "
        f"kept epoch {facts['epoch_kept']} of {len(history)}, "
        f"validation loss {history[int(facts['epoch_kept']) - 1]['val_loss']:.3f}"
    )
    output = load_head(folder / HEAD)
    assert isinstance(output, Layers)
    return Network(history, facts, summary, None if recipe.head else output)


def require_hardware(recipe: Recipe) -> None:
    if recipe.train.require_gpu:
        from cxrflow.training.hardware import choose_hardware

        choose_hardware(require_gpu=True)


def untrained_export(recipe: Recipe, cache: Path) -> tuple[Path, Layers | None]:
    """The folder of a pinned recipe's network as it comes, and the head that passes its logits on, if it gives any."""
    folder = kept(cache / "backbones" / _design_key(recipe), lambda scratch: _export_frozen(recipe, scratch))
    outputs = read_json(folder / _RECORD).get("outputs")
    return folder, finished_logits(recipe, int(outputs)) if outputs else None


def origin_notice(recipe: Recipe) -> str:
    """What a user of the model must know if its network came from elsewhere. Empty if it is in our table."""
    return networks.is_own(recipe) * (
        "Its network was made elsewhere, and what that learned from is unknown. If that includes these test or "
        "external patients, every figure is too high."
    )


def network_key(recipe: Recipe, *splits: Examples) -> str:
    """Equal for recipes that differ only in their name, head, decisions, guard or gate."""
    data = [(list(split.hashes), content_hash(split.targets.tobytes() + split.weights.tobytes())) for split in splits]
    settings = recipe.train.model_dump(exclude={"require_gpu", "balance"}), recipe.network.tune, recipe.preprocess
    return key_of(
        _design_key(recipe),
        settings,
        recipe.multi_label,
        data,
        code=["fit.py", "augmentation.py", "networks/building.py"],
    )


def _design_key(recipe: Recipe) -> str:
    design = networks.design_of(recipe)
    code = [f"networks/{design.module}.py", "networks/pretrained.py", "export.py"]
    return key_of(identity_of(recipe), design.options, recipe.preprocess.size, code=code)


def _export_frozen(recipe: Recipe, folder: Path) -> None:
    if networks.design_of(recipe).module == networks.ONNX:
        facts = convert(recipe, Path(networks.pretrained_weights(recipe) or ""), folder / NETWORK)
    else:
        from cxrflow.training.export import export
        from cxrflow.training.networks.building import build_features

        model = build_features(recipe)
        try:
            export(model, folder / NETWORK)
        except Exception as error:  # Keras, TensorFlow and OpenVINO each have errors of their own.
            raise CxrflowError(f"{recipe.network.name} cannot be exported to OpenVINO: {first_line(error)}") from error
        facts = {"parameters": str(model.count_params())}
    write_json(folder / _RECORD, facts)


def _train(
    recipe: Recipe,
    train: Examples,
    validation: Examples,
    checkpoints: Path,
    on_epoch: Callable[[int, Epoch], None],
    folder: Path,
) -> None:
    import keras

    from cxrflow.training.export import export
    from cxrflow.training.fit import fit
    from cxrflow.training.hardware import choose_hardware

    for split in train, validation:  # Inside an epoch, TensorFlow would bury the message of a corrupt cache.
        split.store.bring(split.hashes)
        for image in split.hashes:
            split.store.one(image)
    hardware = choose_hardware(recipe.train.require_gpu)
    model, history, trained_on = fit(recipe, train, validation, hardware, checkpoints, on_epoch)
    logits = model.get_layer("logits")
    export(keras.Model(model.input, logits.input), folder / NETWORK)
    save_head(Layers((np.vstack(logits.get_weights()),)), folder / HEAD)
    facts = {"parameters": str(model.count_params()), "trained_on": trained_on, "epoch_kept": str(best_epoch(history))}
    write_json(folder / _RECORD, {"history": history, "facts": facts})
