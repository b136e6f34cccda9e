"""From a Keras model to OpenVINO's files."""

from pathlib import Path

import keras
import numpy as np
import openvino


def export(model: keras.Model, path: Path) -> None:
    shape = (1, *model.input_shape[1:])
    model(np.zeros(shape, np.float32))  # Keras exports only a model that has been called.
    signature = [keras.InputSpec(shape=shape, dtype="float32", name="pixels")]
    model.export(str(path), format="openvino", input_signature=signature, verbose=False)
    # Each attention layer leaves a stray output behind.
    exported = openvino.Core().read_model(path, config={"ENABLE_MMAP": False})
    openvino.save_model(openvino.Model(exported.get_results()[:1], exported.get_parameters()), path, False)
