"""Feeding NumPy batches to Keras, with the next one made while this one trains."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
import tensorflow as tf

Batches: TypeAlias = tf.data.Dataset


def feed(make: Callable[[int], Sequence[np.ndarray]], batches: int, *shapes: tuple[int, ...]) -> Batches:
    """`make` gives a batch by its number: one array for each of `shapes`, which leave out the batch's own size.

    `Dataset.from_generator` is avoided: it retunes malloc for the whole process, and training slows by a third.
    """

    def as_floats(number: np.int64) -> list[np.ndarray]:
        return [np.asarray(array, np.float32) for array in make(int(number))]

    def load(number: tf.Tensor) -> tuple[tf.Tensor, ...]:
        arrays = tf.numpy_function(as_floats, [number], [tf.float32] * len(shapes), stateful=False)
        return tuple(tf.ensure_shape(array, (None, *shape)) for array, shape in zip(arrays, shapes, strict=True))

    # There is nothing to tune, and a pass can end by waiting for the tuning thread, which sleeps for up to a minute.
    options = tf.data.Options()
    options.autotune.enabled = False
    return tf.data.Dataset.range(batches).map(load).prefetch(2).with_options(options)
