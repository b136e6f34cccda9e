"""A user's Keras network, named as `package.module:function`. This is the only place where such code runs."""

import inspect
import sys
from importlib import import_module
from pathlib import Path

import keras
from keras import layers

from cxrflow.errors import CxrflowError, first_line
from cxrflow.training.networks.own import code_of


def build(size: int, name: str, code: str | None) -> keras.Model:
    module, _, attribute = name.partition(":")
    sys.path.append(str(Path(code_of(name, code)).parent))
    try:
        function = getattr(import_module(module), attribute)
        network = function(size) if inspect.signature(function).parameters else function()
    except Exception as error:
        raise CxrflowError(f"{name} failed: {type(error).__name__}: {first_line(error)}") from error
    if not isinstance(network, keras.Model):
        raise CxrflowError(f"{name} returned {type(network).__name__}, and must return a keras.Model")

    pixels = keras.Input((size, size, 1), name="pixels")
    in_colour = getattr(network, "input_shape", (1,))[-1] == 3
    try:
        output = network(layers.Concatenate(name="channels")([pixels] * 3) if in_colour else pixels)
    except (ValueError, TypeError, RuntimeError) as error:
        raise CxrflowError(
            f"the network of {name} must take (batch, {size}, {size}, 1 or 3), as preprocess.size says: "
            + first_line(error)
        ) from error
    if len(shape := getattr(output, "shape", ())) not in (2, 4):
        raise CxrflowError(f"the network of {name} must give one tensor of features or feature maps, and gives {shape}")
    features = layers.GlobalAveragePooling2D(name="features")(output) if len(shape) == 4 else output
    return keras.Model(pixels, features, name="own")
