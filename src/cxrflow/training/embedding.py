"""The Keras embedder, which computes a frozen network's features on a GPU."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from cxrflow.imaging.radiograph import Grey
from cxrflow.inference.calibration import Floats
from cxrflow.recipes.schema import Recipe
from cxrflow.training import networks

BATCH = 32


def has_gpu() -> bool:
    """TensorFlow takes seconds to import, so it is asked only where there is a driver."""
    if not any(Path(device).exists() for device in ("/dev/nvidiactl", "/dev/dxg")):  # The second is WSL's.
        return False
    import tensorflow as tf

    return bool(tf.config.list_physical_devices("GPU"))


class KerasEmbedder:
    """The network is built when the first new image comes."""

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe

    @cached_property
    def _model(self) -> Any:
        import tensorflow as tf

        from cxrflow.training.networks.building import build_features

        # A GPU would otherwise multiply with ten bits of mantissa, and the head would be served other features.
        tf.config.experimental.enable_tensor_float_32_execution(False)
        return build_features(self._recipe)

    def __call__(self, pixels: Grey) -> Floats:
        # Whole batches, since a GPU compiles the network anew for each shape.
        padded = np.resize(pixels, (-(-len(pixels) // BATCH) * BATCH, *pixels.shape[1:]))[..., None]
        batches = padded.astype(np.float32).reshape(-1, BATCH, *padded.shape[1:])
        return np.vstack([self._model.predict_on_batch(batch) for batch in batches])[: len(pixels)]


def embedder_for(recipe: Recipe) -> KerasEmbedder | None:
    """None where OpenVINO is to do the work, on the CPU."""
    in_keras = networks.design_of(recipe).module != networks.ONNX
    return KerasEmbedder(recipe) if networks.is_frozen(recipe) and in_keras and has_gpu() else None
