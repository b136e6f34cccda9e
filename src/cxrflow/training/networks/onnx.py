"""An ONNX model, turned into a bundle's network: grey pixels from 0 to 255 in, and one row of numbers out."""

from pathlib import Path

import numpy as np
import openvino
from openvino import opset13 as ops

from cxrflow.errors import CxrflowError, first_line
from cxrflow.inference.calibration import case_index
from cxrflow.inference.heads import Layers
from cxrflow.recipes.schema import Recipe

_IMAGENET: tuple[tuple[float, ...], ...] = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_PASSING_ON = ("Identity", "Convert", "Reshape", "Squeeze", "Unsqueeze")


def convert(recipe: Recipe, file: Path, target: Path) -> dict[str, str]:
    """Returns what the model card says of it."""
    size, name = recipe.preprocess.size, file.name
    try:
        model = openvino.Core().read_model(file, config={"ENABLE_MMAP": False})
    except RuntimeError as error:
        raise CxrflowError(f"{name} is not an ONNX model that OpenVINO can read: {_cause(error)}") from error
    if len(model.inputs) != 1 or len(model.outputs) != 1:
        raise CxrflowError(
            f"{name} has {len(model.inputs)} inputs and {len(model.outputs)} outputs, and needs one each"
        )
    channels, first = _channels(model.input().get_partial_shape(), size, name)
    own_mean, own_std = _IMAGENET if channels == 3 else ((0,), (1,))
    if model.input().get_element_type().is_integral():  # Whole numbers can only be the pixels as they are.
        own_mean, own_std = (0,), (1 / 255,)
    mean, std = recipe.network.mean or own_mean, recipe.network.std or own_std
    if {len(mean), len(std)} - {1, channels}:
        raise CxrflowError(f"{name} takes one channel, so network.mean and network.std are one number each")

    pixels = ops.parameter([1, size, size, 1], np.float32, name="pixels")
    scale, offset = (
        np.broadcast_to(x, channels).astype("f4") for x in (1 / np.multiply(std, 255), np.divide(mean, std))
    )
    scaled = ops.subtract(ops.multiply(ops.concat([pixels] * channels, 3), scale), offset)
    scaled = ops.transpose(scaled, np.array([0, 3, 1, 2])) if first else scaled
    try:
        model.reshape(list(scaled.get_output_shape(0)))
    except RuntimeError as error:
        raise CxrflowError(f"{name} does not take one image of {size} x {size}: {_cause(error)}") from error
    fed = ops.convert(scaled, model.input().get_element_type())
    for consumer in model.input().get_target_inputs():
        consumer.replace_source_output(fed.output(0))

    output = _before_activation(model.get_results()[0])
    if output.get_element_type().is_integral():
        raise CxrflowError(f"{name} gives whole numbers, such as a class: export its logits or its features")
    if (shape := output.get_partial_shape()).is_dynamic or len(shape) == 3 or len(shape) > 4:
        raise CxrflowError(f"{name} must give (batch, features) or (batch, channels, height, width), and gives {shape}")
    row = ops.reduce_mean(output, np.array([2, 3] if first else [1, 2])) if len(shape) == 4 else output
    row = ops.convert(ops.reshape(row, np.array([1, -1]), False), np.float32)
    openvino.save_model(openvino.Model([row], [pixels]), target, compress_to_fp16=False)
    return {
        "outputs": str(row.get_output_shape(0)[1]),
        "input": f"pixels from 0 to 1, less the mean {list(mean)}, over the deviation {list(std)}",
    }


def finished_logits(recipe: Recipe, outputs: int) -> Layers | None:
    """The head that passes the model's logits on, or None if it gives features."""
    classes = len(recipe.classes)
    fits = outputs == classes or (outputs == 1 and classes == 2 and not recipe.multi_label)
    if recipe.network.output == "logits" and not fits:
        raise CxrflowError(f"network.output is logits, but the model gives {outputs} for {classes} classes")
    if recipe.network.output == "features" or not fits:
        return None
    sign = -1 if outputs == 1 and case_index(recipe.classes) else 1  # A single logit is the case's.
    return Layers((sign * np.eye(outputs + 1, outputs),))


def _before_activation(result: openvino.Node) -> openvino.Output:
    """Calibration starts from logits, so a last softmax or sigmoid is taken off."""
    last = result.input_value(0).get_node()
    while last.get_type_name() in _PASSING_ON:
        last = last.input_value(0).get_node()
    if last.get_type_name() in ("Softmax", "Sigmoid"):
        for consumer in last.output(0).get_target_inputs():
            consumer.replace_source_output(last.input_value(0))
    return result.input_value(0)


def _channels(shape: openvino.PartialShape, size: int, name: str) -> tuple[int, bool]:
    """How many the model takes, and whether they come before the height and width."""
    sizes = [part.get_length() if part.is_static else None for part in shape] if shape.rank.is_static else []
    if len(sizes) != 4 or {sizes[1], sizes[3]}.isdisjoint({1, 3}):
        raise CxrflowError(f"{name} must take (batch, 1 or 3, height, width), or its channels last, and takes {shape}")
    first = sizes[1] in (1, 3)
    channels, height, width = sizes[1:] if first else (sizes[3], *sizes[1:3])
    if {height, width} - {None, size}:
        fix = f"set preprocess.size={height}" if height == width else "export it for square images"
        raise CxrflowError(f"{name} takes images of {width} x {height}, and the recipe's are {size} x {size}: {fix}")
    return channels or 1, first


def _cause(error: RuntimeError) -> str:
    """OpenVINO begins with the places in its own source."""
    lines = [line for line in str(error).splitlines() if line.strip() and "src/" not in line]
    return first_line(RuntimeError(" ".join(lines) or error))
