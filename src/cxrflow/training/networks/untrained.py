"""One of Keras's ImageNet architectures from a random start, for where its weights cannot be had."""

import keras
from keras import layers


def build(size: int, architecture: str) -> keras.Model:
    pixels = keras.Input((size, size, 1), name="pixels")
    backbone = getattr(keras.applications, architecture)(include_top=False, weights=None, input_shape=(size, size, 1))
    for layer in backbone.layers:
        if isinstance(layer, layers.BatchNormalization):
            layer.momentum = 0.9  # An epoch has some thirty steps. At 0.99, the statistics would lag by many epochs.
    features = backbone(layers.Rescaling(2 / 255, -1, name="scale")(pixels))
    return keras.Model(pixels, layers.GlobalAveragePooling2D(name="features")(features), name=architecture.lower())
