"""Backbones with ImageNet or self-supervised weights, from Hugging Face or from a local folder."""

from pathlib import Path

import keras
import numpy as np
from keras import layers

from cxrflow.errors import CxrflowError, first_line

_MEAN, _DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


def build(size: int, weights: str) -> keras.Model:
    import keras_hub

    if not weights.startswith("hf://") and not Path(weights).is_dir():
        raise CxrflowError(f"the pretrained weights {weights} are neither a folder nor hf://OWNER/NAME")
    try:
        backbone = keras_hub.models.Backbone.from_preset(weights, image_shape=(size, size, 3))
    except Exception as error:  # The hub, the network and the converter each have errors of their own.
        raise CxrflowError(
            f"the pretrained weights {weights} cannot be had ({first_line(error)}); without internet, copy them "
            "to a folder and name it with --set network.weights=FOLDER"
        ) from error
    pixels = keras.Input((size, size, 1), name="pixels")
    x = layers.Concatenate(name="channels")([pixels, pixels, pixels])
    x = layers.Rescaling((1 / 255 / _DEVIATION).tolist(), (-_MEAN / _DEVIATION).tolist(), name="scale")(x)
    return keras.Model(pixels, layers.GlobalAveragePooling2D(name="features")(backbone(x)), name=backbone.name)
