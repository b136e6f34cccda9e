"""The memory and processor time that decoding one file may take. The kernel holds a worker process to them.

Both grow with the size of the file and of its image, since either alone is cheap to fake. Time is the processor's, not
the clock's, so a busy machine refuses nothing that an idle one reads.
"""

import errno
import resource
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

import psutil

from cxrflow.errors import ImageError

OUT_OF_TIME = signal.SIGPROF
OUT_OF_MEMORY = errno.ENOMEM  # A worker's exit status, if it has too little left even to answer.
_MIB = 2**20

_file: ContextVar[int | None] = ContextVar("bytes of the file in hand", default=None)


@contextmanager
def spending(size: int) -> Iterator[None]:
    """Allow what the header of a file of `size` bytes needs. `extend` turns to what its pixels need."""
    before, token = resource.getrlimit(resource.RLIMIT_AS), _file.set(size)
    _limit_memory(memory_in_use() + min(64 * _MIB + 16_384 * size, 360 * _MIB))
    signal.setitimer(signal.ITIMER_PROF, 0.8 + 1e-8 * size)
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)
        signal.setitimer(signal.ITIMER_PROF, 0)
        _file.reset(token)


def extend(pixels: int, bytes_each: int, slow_codec: bool) -> None:
    """Call it once the header has been read. Outside a worker it does nothing."""
    if (size := _file.get()) is None:
        return
    memory, _ = resource.getrlimit(resource.RLIMIT_AS)
    if memory != resource.RLIM_INFINITY:
        enough = memory_in_use() + 64 * _MIB + 32 * pixels + 4 * size
        more = 4 * size + (min(16 * pixels, 64 * size) if bytes_each > 2 else 0)
        _limit_memory(min(enough, memory + more))
    for_bytes = min(2e-6 * pixels, 1.5e-6 * size)
    for_pixels = 1e-7 * min(pixels, 500 * size) if slow_codec else 1.5e-8 * pixels
    signal.setitimer(signal.ITIMER_PROF, signal.getitimer(signal.ITIMER_PROF)[0] + for_bytes + for_pixels)


def exceeded(what: str) -> ImageError:
    return ImageError("too_large", f"decoding the file takes more {what} than an X-ray of its size needs")


def memory_in_use() -> int:
    return int(psutil.Process().memory_info().vms)


def _limit_memory(limit: int) -> None:
    _, ceiling = resource.getrlimit(resource.RLIMIT_AS)
    with suppress(ValueError):  # The ceiling is lower still, or the system has no such limit.
        resource.setrlimit(resource.RLIMIT_AS, (limit, ceiling))
