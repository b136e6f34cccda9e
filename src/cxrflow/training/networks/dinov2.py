"""The first eight blocks of DINOv2. Its middle blocks describe texture, and its last ones what a photograph shows."""

import keras
from keras import layers, ops

from cxrflow.training.networks.pretrained import as_photograph, load_backbone

POOLED = (4, 6, 8)


def build(size: int, weights: str) -> keras.Model:
    backbone = load_backbone(weights, size, num_layers=max(POOLED))
    blocks = keras.Model(backbone.input["images"], [backbone.pyramid_outputs[f"stage{at}"] for at in POOLED])
    pixels = keras.Input((size, size, 1), name="pixels")
    pooled = [
        ops.mean(layers.LayerNormalization(center=False, scale=False, epsilon=1e-5)(tokens)[:, 1:], axis=1)
        for tokens in blocks(as_photograph(pixels))  # The first token is the class token.
    ]
    return keras.Model(pixels, layers.Concatenate(name="features")(pooled), name="dinov2")
