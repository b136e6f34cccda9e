"""A pool of processes that decode. They start when they are first needed, and stay.

`multiprocessing` would fork a process that has threads, or run the caller's script again.
"""

import atexit
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading

from cxrflow.errors import CxrflowError, ImageError
from cxrflow.imaging import budget
from cxrflow.imaging.parallel import CORES
from cxrflow.imaging.radiograph import Radiograph
from cxrflow.processes import with_this_package

MAX_WORKERS = min(CORES, 8)
# Each thread would reserve memory, which counts against the budget.
_ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM", "MALLOC_ARENA_MAX"), "1")
_CRASHES = (signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGILL)


class _Worker:
    def __init__(self) -> None:
        self._socket, theirs = socket.socketpair()
        self._socket.settimeout(None)  # Whatever default the caller has set.
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "cxrflow.imaging.worker", str(theirs.fileno())],
                env=with_this_package() | _ONE_THREAD,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                process_group=0,  # Ctrl-C is for the caller, which may still want its answer.
            )

    def ask(self, data: bytes) -> tuple[Radiograph | ImageError, bool]:
        """The outcome, and whether the worker is fit for another file."""
        try:
            with self._socket.makefile("wb") as request:
                pickle.dump(data, request)
            with self._socket.makefile("rb") as answer:
                outcome, fit = pickle.load(answer)
            return outcome, fit
        except (EOFError, ConnectionError, pickle.UnpicklingError):
            status = self.process.wait()
        if -status == budget.OUT_OF_TIME:
            return budget.exceeded("time"), False
        if status == budget.OUT_OF_MEMORY:
            return budget.exceeded("memory"), False
        if -status in _CRASHES:
            return ImageError("malformed", "the image is damaged: its codec crashed"), False
        # This says nothing about the file, so it must not be remembered as a refusal.
        raise CxrflowError(f"the process that decodes images was killed, or could not start (status {status})")

    def disconnect(self) -> None:
        assert self.process.stdin
        self.process.stdin.close()
        self._socket.close()


class _Pool:
    def __init__(self) -> None:
        self._places = threading.Semaphore(MAX_WORKERS)
        self._all: set[_Worker] = set()
        self._idle: list[_Worker] = []

    def decode(self, data: bytes) -> Radiograph | ImageError:
        with self._places:
            worker, fit = self._take(), False
            try:
                outcome, fit = worker.ask(data)
            finally:
                (self._idle.append if fit else self._end)(worker)
        return outcome

    def close(self) -> None:
        for worker in list(self._all):
            self._end(worker)

    def disown(self) -> None:
        for worker in self._all:
            worker.disconnect()
            worker.process.poll()  # It learns that the process is not its child, and does not warn of it.

    def _take(self) -> _Worker:
        while True:
            try:
                worker = self._idle.pop()
            except IndexError:
                self._all.add(worker := _Worker())
                return worker
            if worker.process.poll() is None:
                return worker
            self._end(worker)

    def _end(self, worker: _Worker) -> None:
        worker.process.kill()
        worker.process.wait()
        worker.disconnect()
        self._all.discard(worker)


def decode(data: bytes) -> Radiograph:
    if isinstance(outcome := _pool.decode(data), ImageError):
        raise outcome
    return outcome


def _start_afresh() -> None:
    """A forked child must neither talk to its parent's workers nor keep them alive."""
    global _pool
    _pool.disown()
    _pool = _Pool()


_pool = _Pool()
atexit.register(lambda: _pool.close())
os.register_at_fork(after_in_child=_start_afresh)
