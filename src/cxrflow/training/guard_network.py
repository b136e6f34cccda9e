"""Training the input guard: a small network that tells frontal chest X-rays from everything else."""

import keras
import numpy as np
from keras import layers

from cxrflow import progress
from cxrflow.imaging.radiograph import Grey
from cxrflow.inference.guard import SIZE, guard_input
from cxrflow.training.dataset import feed
from cxrflow.training.hardware import seed_everything
from cxrflow.training.negatives import NEGATIVES, childlike, hazy, restyle

BATCH = 64
REAL_SHARE = 0.25  # Of the negatives, when the workspace has enough real ones.
CHILD_SHARE = 0.25  # So that a guard which has seen only adults lets children through.
FRONTAL_WEIGHT = 2.0  # Turning away a real patient's image is the worse mistake.


def fit_guard(frontal: Grey, wrong: Grey, steps: int, seed: int) -> keras.Model:
    """Both inputs are thumbnails. `wrong` holds real laterals and CT slices, and may be empty."""
    seed_everything(seed)
    real_share = min(REAL_SHARE, len(wrong) / 80)

    def example(genuine: bool, random: np.random.Generator) -> Grey:
        image = frontal[random.integers(len(frontal))]
        if random.random() < CHILD_SHARE:
            image = childlike(image, random)
        if genuine:
            image = hazy(image, random) if random.random() < 0.2 else image
        elif random.random() < real_share:
            image = wrong[random.integers(len(wrong))]
        else:
            image = NEGATIVES[random.integers(len(NEGATIVES))](image, random)
        return guard_input(restyle(image, random) if random.random() < 0.85 else image)

    model = _network()
    schedule = keras.optimizers.schedules.CosineDecay(0.0, steps, warmup_target=0.003, warmup_steps=steps // 20)
    model.compile(
        keras.optimizers.AdamW(schedule, weight_decay=0.05), keras.losses.BinaryCrossentropy(from_logits=True)
    )
    genuine = np.arange(BATCH) % 2 == 0
    targets, weights = (genuine[:, None].astype(np.float32), np.where(genuine, FRONTAL_WEIGHT, 1).astype(np.float32))

    def batch(number: int) -> tuple[np.ndarray, ...]:
        random = np.random.default_rng([seed, number])
        return np.stack([example(kind, random) for kind in genuine])[..., None], targets, weights

    with progress.bar("training the input guard", steps) as advance:
        tick = keras.callbacks.LambdaCallback(on_train_batch_end=lambda batch, logs: advance(1))
        model.fit(feed(batch, steps, (SIZE, SIZE, 1), (1,), ()), shuffle=False, verbose=0, callbacks=[tick])
    return model


def _network() -> keras.Model:
    pixels = keras.Input((SIZE, SIZE, 1), name="pixels")
    x = layers.Rescaling(2 / 255, -1)(pixels)
    for filters, kernel, stride in ((16, 5, 2), (32, 3, 2), (32, 3, 1), (48, 3, 2), (64, 3, 2)):  # To 3 x 3 x 64.
        x = layers.Conv2D(filters, kernel, stride, "same", use_bias=False)(x)
        x = layers.ReLU()(layers.BatchNormalization(momentum=0.9)(x))
    x = layers.Dense(48, activation="relu")(layers.Flatten()(x))
    return keras.Model(pixels, layers.Dense(1)(x), name="guard")
