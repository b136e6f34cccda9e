"""What the pretrained networks share. Weights come from Hugging Face or a folder, and are never made up."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras import layers

from cxrflow.errors import CxrflowError, first_line

HUB = "hf://"


@contextmanager
def obtaining(weights: str) -> Iterator[None]:
    if not weights.startswith(HUB) and not Path(weights).is_dir():
        raise CxrflowError(f"the pretrained weights {weights} are neither a folder nor {HUB}OWNER/NAME")
    try:
        yield
    except Exception as error:  # The hub, the network and the converter each have errors of their own.
        raise CxrflowError(
            f"the pretrained weights {weights} cannot be had ({first_line(error)}); without internet, copy them "
            "to a folder and name it with --set network.weights=FOLDER"
        ) from error


def load_backbone(weights: str, size: int, **changes: Any) -> keras.Model:
    import keras_hub

    with obtaining(weights):
        return keras_hub.models.Backbone.from_preset(weights, image_shape=(size, size, 3), **changes)


def as_photograph(
    pixels: keras.KerasTensor,
    mean: Sequence[float] = (0.485, 0.456, 0.406),
    deviation: Sequence[float] = (0.229, 0.224, 0.225),
) -> keras.KerasTensor:
    """Three channels, scaled as in pretraining. The defaults are ImageNet's."""
    x = layers.Concatenate(name="channels")([pixels, pixels, pixels])
    scale, offset = 1 / 255 / np.array(deviation), -np.array(mean) / deviation
    return layers.Rescaling(scale.tolist(), offset.tolist(), name="scale")(x)
