"""What to train on, and in which precision."""

import ctypes
import platform
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path

import keras
import tensorflow as tf

from cxrflow.errors import CxrflowError


@dataclass(frozen=True)
class Hardware:
    device: str
    policy: str
    scope: Callable[[], AbstractContextManager[object]] = nullcontext  # A model is built inside it.


def seed_everything(seed: int) -> None:
    keras.utils.set_random_seed(seed)
    tf.config.experimental.enable_op_determinism()


def spread_over(devices: Sequence[str], kind: str, policy: str) -> Hardware:
    """Each batch is shared out between the devices."""
    scope = tf.distribute.MirroredStrategy(devices).scope if len(devices) > 1 else nullcontext
    return Hardware(f"{len(devices)} {kind}", policy, scope)


def choose_hardware(require_gpu: bool) -> Hardware:
    if gpus := tf.config.list_physical_devices("GPU"):
        details = [tf.config.experimental.get_device_details(gpu) for gpu in gpus]
        oldest = min(detail.get("compute_capability", (0, 0)) for detail in details)
        return spread_over([gpu.name for gpu in tf.config.list_logical_devices("GPU")], "GPU", gpu_policy(oldest))
    if require_gpu:
        raise CxrflowError("the recipe sets train.require_gpu, and TensorFlow finds no GPU")
    _keep_freed_memory()
    cpuinfo = Path("/proc/cpuinfo")
    return Hardware("CPU", cpu_policy(cpuinfo.read_text() if cpuinfo.exists() else ""))


def gpu_policy(compute_capability: tuple[int, int]) -> str:
    """Tensor cores came with Volta, and took bfloat16 from Ampere on."""
    if compute_capability >= (8, 0):
        return "mixed_bfloat16"
    return "mixed_float16" if compute_capability >= (7, 0) else "float32"


def cpu_policy(flags: str) -> str:
    """Without these instructions bfloat16 is emulated, and slower than float32."""
    return "float32" if {"avx512_bf16", "amx_bf16"}.isdisjoint(flags.split()) else "mixed_bfloat16"


def _keep_freed_memory() -> None:
    """Each step frees and allocates the same large buffers. By default glibc returns them to the kernel, and
    a quarter of the time then goes to page faults.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max, arena_max = -1, -4, -8
        for option, value in (trim_threshold, 2**31 - 1), (mmap_max, 0), (arena_max, 1):
            ctypes.CDLL(None).mallopt(option, value)
