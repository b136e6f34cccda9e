"""A ResNet or DenseNet with its ImageNet weights, as timm publishes them."""

import keras
from keras import layers

from cxrflow.training.networks.pretrained import as_photograph, load_backbone


def build(size: int, weights: str) -> keras.Model:
    backbone = load_backbone(weights, size)
    pixels = keras.Input((size, size, 1), name="pixels")
    features = layers.GlobalAveragePooling2D(name="features")(backbone(as_photograph(pixels)))
    return keras.Model(pixels, features, name=backbone.name)
