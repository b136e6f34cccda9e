"""The fit loop: seeded, keeping the best weights, and resuming after a kill."""

import math
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras import ops

from cxrflow import progress
from cxrflow.errors import CxrflowError
from cxrflow.files import read_json, write_json
from cxrflow.recipes.schema import Recipe, Train
from cxrflow.training.augmentation import augment
from cxrflow.training.cache import checksummed, is_whole
from cxrflow.training.dataset import Batches, feed
from cxrflow.training.examples import Examples
from cxrflow.training.hardware import Hardware, seed_everything
from cxrflow.training.history import Epoch, best_epoch
from cxrflow.training.networks.building import build_classifier


def fit(
    recipe: Recipe,
    train: Examples,
    validation: Examples,
    hardware: Hardware,
    checkpoints: Path,
    on_epoch: Callable[[int, Epoch], None],
) -> tuple[keras.Model, list[Epoch], str]:
    """Returns the network in float32, with the weights of the epoch that had the lowest validation loss; each
    epoch's figures; and what the last epoch was trained on.
    """
    history: list[Epoch] = []
    if last := max(filter(is_whole, checkpoints.glob("epoch-*")), default=None):
        history = read_json(last / "history.json")
        progress.note(f"resuming after epoch {len(history)}")
    for number, epoch in enumerate(history, 1):
        on_epoch(number, epoch)

    settings, model = recipe.train, None
    steps = math.ceil(len(train.hashes) / settings.batch_size)
    with progress.bar(f"training on {hardware.device}", settings.epochs * steps) as advance:
        advance(len(history) * steps)
        tick = keras.callbacks.LambdaCallback(on_train_batch_end=lambda batch, logs: advance(1))
        while not _finished(history, settings):
            model = model or _compiled(recipe, hardware, last)
            number, began = len(history) + 1, time.monotonic()
            _reseed_dropout(model, settings.seed, number)
            logs = model.fit(
                _dataset(train, recipe, number),
                validation_data=_dataset(validation, recipe, None),
                shuffle=False,
                verbose=0,
                callbacks=[tick],
            ).history
            if not np.isfinite(list(logs.values())).all():
                raise CxrflowError(f"training diverged in epoch {number}: lower train.learning_rate")
            # Keras's own loss includes the L2 penalty, which says nothing about how well an epoch did.
            figures = {
                name.replace("cross_entropy", "loss"): float(logs[name][0]) for name in logs if "loss" not in name
            }
            history.append({**figures, "seconds": time.monotonic() - began})
            last = _checkpoint(model, history, hardware, checkpoints, last)
            on_epoch(number, history[-1])

    assert last is not None
    best = build_classifier(recipe)
    with np.load(last / "best.npz") as weights:
        best.set_weights(list(weights.values()))
    return best, history, read_json(last / "hardware.json")


def _finished(history: list[Epoch], settings: Train) -> bool:
    if history and settings.patience and len(history) - best_epoch(history) >= settings.patience:
        return True
    return len(history) >= settings.epochs


def _compiled(recipe: Recipe, hardware: Hardware, checkpoint: Path | None) -> keras.Model:
    settings = recipe.train
    seed_everything(settings.seed)
    keras.config.set_dtype_policy(hardware.policy)
    try:
        with hardware.scope():
            model = build_classifier(recipe)
            for weight in model.trainable_weights if settings.l2 else ():
                if weight.name.endswith("kernel"):
                    weight.regularizer = keras.regularizers.L2(settings.l2)
            cross_entropy, accuracy = _objectives(recipe)
            model.compile(_optimizer(settings), cross_entropy, metrics=[cross_entropy, accuracy])
            model.optimizer.build(model.trainable_variables)
    finally:
        keras.config.set_dtype_policy("float32")
    if checkpoint:
        model.load_weights(checkpoint / "last.weights.h5")
    return model


def _optimizer(settings: Train) -> keras.Optimizer:
    """Each with the settings of the second paper."""
    if settings.optimizer == "adam":
        return keras.optimizers.Adam(settings.learning_rate, epsilon=1e-8)
    decaying = keras.optimizers.schedules.InverseTimeDecay(settings.learning_rate, 1, 1e-6)
    return keras.optimizers.SGD(decaying, momentum=0.9, nesterov=True)


def _objectives(recipe: Recipe) -> tuple[Callable[[Any, Any], Any], Callable[[Any, Any], Any]]:
    """The loss and the accuracy. The truth is the targets followed by their weights."""

    def unpack(truth: Any, logits: Any) -> tuple[Any, Any, Any]:
        if logits.shape[-1] == 1:
            logits = ops.concatenate([logits, ops.zeros_like(logits)], axis=-1)
        return truth[:, : len(recipe.classes)], truth[:, len(recipe.classes) :], logits

    def cross_entropy(truth: Any, logits: Any) -> Any:
        targets, weights, logits = unpack(truth, logits)
        if recipe.multi_label:
            return ops.sum(weights * ops.binary_crossentropy(targets, logits, from_logits=True), axis=-1)
        return -ops.sum(weights * ops.log_softmax(logits), axis=-1)

    def accuracy(truth: Any, logits: Any) -> Any:
        targets, weights, logits = unpack(truth, logits)
        if recipe.multi_label:
            known = ops.cast(weights > 0, "float32")
            right = ops.cast(ops.equal(logits > 0, targets > 0), "float32")
            return ops.sum(right * known, axis=-1) / ops.maximum(ops.sum(known, axis=-1), 1)
        return ops.cast(ops.equal(ops.argmax(logits, axis=-1), ops.argmax(targets, axis=-1)), "float32")

    return cross_entropy, accuracy


def _dataset(examples: Examples, recipe: Recipe, epoch: int | None) -> Batches:
    """One pass. For an epoch of training, shuffled and augmented."""
    count, size, settings = len(examples.hashes), recipe.preprocess.size, recipe.train
    truth = np.hstack([np.nan_to_num(examples.targets), examples.weights])
    order = np.random.default_rng([settings.seed, epoch]).permutation(count) if epoch else np.arange(count)
    # Of even sizes: a last batch of one or two images would jolt the weights, and leave a GPU with none.
    batches = np.array_split(order, math.ceil(count / settings.batch_size))

    def batch(number: int) -> tuple[np.ndarray, np.ndarray]:
        chosen = batches[number]
        images = examples.store.read(examples.hashes[at] for at in chosen)
        if epoch:
            random = np.random.default_rng([settings.seed, epoch, number + 1])
            images = np.stack([augment(image, settings.augment, random) for image in images])
        return images[..., None], truth[chosen]

    return feed(batch, len(batches), (size, size, 1), truth.shape[1:])


def _reseed_dropout(model: keras.Model, seed: int, epoch: int) -> None:
    """A checkpoint omits dropout's random state. Tying it to the epoch makes a resumed run repeat exactly."""
    for at, layer in enumerate(model.layers):
        if generator := getattr(layer, "seed_generator", None):
            generator.state.assign(np.random.default_rng([seed, epoch, at]).integers(2**30, size=2))


def _checkpoint(
    model: keras.Model, history: list[Epoch], hardware: Hardware, checkpoints: Path, previous: Path | None
) -> Path:
    folder = checkpoints / f"epoch-{len(history):06}"
    with checksummed(folder) as scratch:
        model.save_weights(scratch / "last.weights.h5")
        write_json(scratch / "history.json", history)
        write_json(scratch / "hardware.json", f"{hardware.device}, {hardware.policy}")
        if previous is None or best_epoch(history) == len(history):
            np.savez(scratch / "best.npz", *model.get_weights())
        else:
            shutil.copyfile(previous / "best.npz", scratch / "best.npz")
    for other in set(checkpoints.iterdir()) - {folder}:
        shutil.rmtree(other)
    return folder
