"""What the pretrained networks share. Weights come from Hugging Face or a folder, and are never made up."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import layers

from cxrflow.training.networks.weights import obtained


def load_backbone(weights: str, size: int, **changes: Any) -> keras.Model:
    import keras_hub

    with obtained(weights) as folder:
        return keras_hub.models.Backbone.from_preset(str(folder), image_shape=(size, size, 3), **changes)


def as_photograph(
    pixels: keras.KerasTensor,
    mean: Sequence[float] = (0.485, 0.456, 0.406),
    deviation: Sequence[float] = (0.229, 0.224, 0.225),
) -> keras.KerasTensor:
    """Three channels, scaled as in pretraining. The defaults are ImageNet's."""
    x = layers.Concatenate(name="channels")([pixels, pixels, pixels])
    scale, offset = 1 / 255 / np.array(deviation), -np.array(mean) / deviation
    return layers.Rescaling(scale.tolist(), offset.tolist(), name="scale")(x)
