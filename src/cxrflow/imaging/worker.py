"""A process of the pool that decodes: `python -m cxrflow.imaging.worker SOCKET`."""

import fcntl
import os
import pickle
import resource
import signal
import socket
import sys
import warnings

from PIL import AvifImagePlugin, Image

from cxrflow.errors import ImageError
from cxrflow.imaging import budget
from cxrflow.imaging.decode import decode_on_budget
from cxrflow.imaging.radiograph import Radiograph

MAX_GROWTH = 96 * 2**20  # Codecs leak on damaged files, so a worker that has grown is replaced.


def _prepare() -> None:
    # A codec may hold the interpreter lock, so only a signal's default action can be counted on to end it.
    fatal = {budget.OUT_OF_TIME, signal.SIGIO}
    for kind in fatal:
        signal.signal(kind, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, fatal)
    # The input closes when the parent ends, even by SIGKILL, and that raises SIGIO.
    fcntl.fcntl(sys.stdin, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(sys.stdin, fcntl.F_SETFL, os.O_ASYNC)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A dump would put a patient's image on the disk.
    warnings.simplefilter("ignore")
    AvifImagePlugin.DEFAULT_MAX_THREADS = 1
    Image.init()


def _outcome(data: bytes) -> Radiograph | ImageError:
    try:
        return decode_on_budget(data)
    except ImageError as error:
        return ImageError(error.code, str(error))  # Without its traceback, which holds on to the memory.


def _serve(parent: socket.socket) -> None:
    most = budget.memory_in_use() + MAX_GROWTH
    with parent.makefile("rb") as requests, parent.makefile("wb") as answers:
        while requests.peek(1):
            outcome = _outcome(pickle.load(requests))
            held = outcome.pixels.nbytes if isinstance(outcome, Radiograph) else 0
            pickle.dump((outcome, budget.memory_in_use() - held < most), answers, pickle.HIGHEST_PROTOCOL)
            answers.flush()
            del outcome


if __name__ == "__main__":
    _prepare()
    try:
        _serve(socket.socket(fileno=int(sys.argv[1])))
    except MemoryError:
        os._exit(budget.OUT_OF_MEMORY)
