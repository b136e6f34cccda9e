"""Small ONNX models that tell a phantom's opacity by the brightness of its lungs."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

SIZE = 32


def save_onnx(path, layer=None, shape=("batch", 3, SIZE, SIZE), last=None, takes=TensorProto.FLOAT, **options):
    """Its features are the means of 8 x 8 cells in each channel. `layer` maps them to logits, its bias last."""
    nodes = [helper.make_node("Cast", ["x"], ["f"], to=TensorProto.FLOAT)]
    nodes += [helper.make_node("Transpose", ["f"], ["y"], perm=[0, 3, 1, 2] if shape[-1] in (1, 3) else [0, 1, 2, 3])]
    nodes += [helper.make_node("AveragePool", ["y"], ["cells"], kernel_shape=[4, 4], strides=[4, 4])]
    nodes += [helper.make_node("Flatten", ["cells"], ["features"])]
    constants = []
    if layer is not None:
        constants = [numpy_helper.from_array(np.float32(v), n) for n, v in (("w", layer[:-1]), ("b", layer[-1]))]
        nodes += [helper.make_node("Gemm", ["features", "w", "b"], ["logits"])]
    for step in (last or "").split():
        nodes += [helper.make_node(step, nodes[-1].output, [step])]
    ends = [
        helper.make_tensor_value_info(*end)
        for end in (("x", takes, shape), (nodes[-1].output[0], TensorProto.FLOAT, None))
    ]
    graph = helper.make_graph(nodes, "own", ends[:1], ends[1:], constants)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path, **options)
    return path


def on_features(folder):
    """The recipe keys for a frozen network that needs no TensorFlow."""
    network = {"name": str(save_onnx(folder / "cells.onnx", shape=(1, 1, SIZE, SIZE))), "precision": "float32"}
    return {"network": network, "preprocess": {"size": SIZE}, "guard": {"steps": 0}}
