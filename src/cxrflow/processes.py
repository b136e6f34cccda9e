"""Child processes that never outlive their command, and moments that are not to be interrupted."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from cxrflow.errors import CxrflowError

OWNER_VARIABLE = "CXRFLOW_OWNER"  # The process id of the command that a step or a worker is part of.
START_SECONDS = 120


@contextmanager
def running(
    command: Sequence[str], environment: Mapping[str, str], probe: str, failure: str
) -> Iterator[subprocess.Popen[bytes]]:
    """Yield once `probe` answers. At the end, on Ctrl-C or on SIGTERM, the server and its workers are stopped."""
    import httpx

    previous = signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    server = subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, start_new_session=True)
    # Its input ends when this process does, even by SIGKILL.
    watchdog = subprocess.Popen(
        ["sh", "-c", f"read -r _; kill -TERM -{server.pid}"], stdin=subprocess.PIPE, start_new_session=True
    )
    try:
        deadline = time.monotonic() + START_SECONDS
        with httpx.Client(trust_env=False) as client:
            while True:
                with suppress(httpx.TransportError):
                    if client.get(probe).is_success:
                        break
                if server.poll() is not None or time.monotonic() > deadline:
                    raise CxrflowError(failure)
                time.sleep(0.1)
        yield server
    finally:
        watchdog.kill()
        watchdog.communicate()
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGTERM)
        server.wait()
        signal.signal(signal.SIGTERM, previous)


def with_this_package() -> dict[str, str]:
    """The environment for a Python process that is to import what this one does, installed or not."""
    return os.environ | {
        "PYTHONPATH": os.pathsep.join([*map(str, filter(None, sys.path)), str(Path(__file__).parents[1])])
    }


def end_with_owner() -> None:
    """A command that gets SIGKILL cannot stop its children, and they would keep its memory or its port."""
    if not (owner := os.environ.get(OWNER_VARIABLE)):
        return
    import psutil

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(int(owner))
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, name="owner", daemon=True).start()


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Ctrl-C and SIGTERM take effect once the block has ended."""
    held: list[int] = []
    kinds = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    previous = {kind: signal.signal(kind, lambda number, _: held.append(number)) for kind in kinds}
    try:
        yield
    finally:
        for kind, handler in previous.items():
            signal.signal(kind, handler)
        for number in held:
            signal.raise_signal(number)
