"""DINOv2, up to the last block that is pooled. Its middle blocks describe texture, and its last ones shapes."""

import keras
from keras import layers, ops

from cxrflow.training.networks.pretrained import as_photograph, load_backbone


def build(size: int, weights: str, pooled: tuple[int, ...]) -> keras.Model:
    backbone = load_backbone(weights, size, num_layers=max(pooled))
    blocks = keras.Model(backbone.input["images"], [backbone.pyramid_outputs[f"stage{at}"] for at in pooled])
    pixels = keras.Input((size, size, 1), name="pixels")
    parts = [part for tokens in blocks(as_photograph(pixels)) for part in _pool(tokens)]
    return keras.Model(pixels, layers.Concatenate(name="features")(parts), name="dinov2")


def _pool(tokens: keras.KerasTensor) -> list[keras.KerasTensor]:
    """The upper and the lower half of the chest, and how much the patches differ, as they do around a lesion."""
    patches = layers.LayerNormalization(center=False, scale=False, epsilon=1e-5)(tokens)[:, 1:]  # Not the class token.
    half = patches.shape[1] // 2
    # Exported, `ops.std` is a difference of squares, which rounding can make negative.
    spread = ops.sqrt(ops.mean(ops.square(patches - ops.mean(patches, axis=1, keepdims=True)), axis=1))
    return [ops.mean(patches[:, :half], axis=1), ops.mean(patches[:, half:], axis=1), spread]
