"""Xception with its ImageNet weights, as a KerasHub preset. It takes values from -1 to 1."""

import keras
from keras import layers

from cxrflow.training.networks.pretrained import as_photograph, load_backbone


def build(size: int, weights: str) -> keras.Model:
    pixels = keras.Input((size, size, 1), name="pixels")
    x = load_backbone(weights, size)(as_photograph(pixels, (0.5,) * 3, (0.5,) * 3))
    return keras.Model(pixels, layers.GlobalAveragePooling2D(name="features")(x), name="xception")
