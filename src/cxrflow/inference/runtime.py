"""Running an exported network with OpenVINO."""

import platform
import threading
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import openvino
from numpy.typing import NDArray

from cxrflow.errors import CxrflowError, first_line
from cxrflow.imaging.parallel import CORES
from cxrflow.imaging.radiograph import Grey
from cxrflow.inference.bundle import Precision


def has_bfloat16() -> bool:
    return "BF16" in openvino.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


def has_int8() -> bool:
    """On ARM, OpenVINO lists int8 among its capabilities, and simulates it in floating point."""
    return platform.machine().lower() in ("x86_64", "amd64")


class _Compiled:
    def __init__(self, path: Path, size: int, precision: Precision, streams: int) -> None:
        core = openvino.Core()
        try:
            model = core.read_model(path, config={"ENABLE_MMAP": False})
            model.reshape([1, size, size, 1])
            # Left to itself, OpenVINO drops to bf16 on some processors, and answers differ between machines.
            hint = "bf16" if precision == "bfloat16" else "f32"
            options = {"INFERENCE_PRECISION_HINT": hint, "NUM_STREAMS": str(streams), "ENABLE_CPU_PINNING": False}
            self._model = core.compile_model(model, "CPU", options)
        except RuntimeError as error:
            raise CxrflowError(f"{path.name} cannot be loaded: {first_line(error)}") from error
        self._idle: list[openvino.InferRequest] = []
        self._lock = threading.Lock()

    def __call__(self, pixels: Grey) -> NDArray[np.float32]:
        with self._lock:
            request = self._idle.pop() if self._idle else self._model.create_infer_request()
        request.get_input_tensor().data[0, :, :, 0] = pixels
        request.infer(share_outputs=True)
        output = np.array(request.get_output_tensor().data[0])
        self._idle.append(request)
        return output


class CompiledNetwork:
    """Takes one grey image at a time, from any number of threads, so an answer never depends on a batch."""

    def __init__(self, path: Path, size: int, precision: Precision = "float32") -> None:
        self.path, self.size, self.precision = path, size, precision
        self._core_each = self._every_core = _Compiled(path, size, precision, CORES)

    def __call__(self, pixels: Grey, alone: bool = False) -> NDArray[np.float32]:
        """`alone` says that no other image is in hand."""
        return (self._every_core if alone else self._core_each)(pixels)

    def spread_lone_images(self, samples: Iterable[Grey]) -> None:
        """Let an image that is alone use every core, if on this machine that changes no bit of `samples`' answers."""
        spread = _Compiled(self.path, self.size, self.precision, 1)
        if all(np.array_equal(spread(sample), self(sample)) for sample in samples):
            self._every_core = spread
