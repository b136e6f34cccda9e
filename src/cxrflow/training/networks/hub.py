"""Any image backbone that KerasHub can load, described by its own configuration."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from cxrflow.errors import CxrflowError, first_line
from cxrflow.files import read_json
from cxrflow.training.networks.pretrained import as_photograph
from cxrflow.training.networks.weights import obtained

_WITH_CLASS_TOKEN = ("ViT", "DeiT", "DINOV")  # The beginnings of KerasHub's class names.


def build(size: int, weights: str, mean: Sequence[float] | None, std: Sequence[float] | None) -> keras.Model:
    import keras_hub

    with obtained(weights) as folder:
        config, (own_mean, own_std) = read_json(folder / "config.json"), scaling_of(folder)
    pixels = keras.Input((size, size, 1), name="pixels")
    try:
        backbone = keras_hub.models.Backbone.from_preset(str(folder), image_shape=(size, size, 3))
        scaled = as_photograph(pixels, *(np.broadcast_to(x, 3).tolist() for x in (mean or own_mean, std or own_std)))
        output = backbone(keras.tree.map_structure(lambda _: scaled, backbone.input))
        return keras.Model(pixels, _pooled(output, type(backbone).__name__), name=backbone.name)
    except Exception as error:  # Each architecture's converter has errors of its own.
        own = config.get("image_size", size)
        hint = f"; they were made for preprocess.size={own}" if own != size else ""
        raise CxrflowError(
            f"KerasHub cannot make an image backbone of the weights {weights} ({first_line(error)}){hint}; a model "
            "that it does not know can be exported to ONNX"
        ) from error


def scaling_of(folder: Path) -> tuple[Any, Any]:
    """The mean and deviation of pixels from 0 to 1, as timm, Transformers or KerasHub states them."""
    if "mean" in (timm := read_json(folder / "config.json").get("pretrained_cfg", {})):
        return timm["mean"], timm["std"]
    if (path := folder / "preprocessor_config.json").exists() and (said := read_json(path)).get("do_normalize", True):
        return said["image_mean"], said["image_std"]
    if (path := folder / "image_converter.json").exists():
        said = read_json(path)["config"]
        std = 1 / 255 / np.array(said.get("scale") or 1)
        return -np.array(said.get("offset") or 0) * std, std
    return 0, 1


def _pooled(output: keras.KerasTensor, architecture: str) -> keras.KerasTensor:
    if len(output.shape) == 4:
        return layers.GlobalAveragePooling2D(name="features")(output)
    if len(output.shape) == 2:
        return output
    return output[:, 0] if architecture.startswith(_WITH_CLASS_TOKEN) else ops.mean(output, axis=1)
