"""Running a server as a child for the length of a block."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

import httpx

from cxrflow.errors import CxrflowError

START_SECONDS = 120


@contextmanager
def running(
    command: Sequence[str], environment: Mapping[str, str], probe: str, failure: str
) -> Iterator[subprocess.Popen[bytes]]:
    """Yield once `probe` answers. At the end, on Ctrl-C or on SIGTERM, the server and its workers are stopped."""
    previous = signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    server = subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, start_new_session=True)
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
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGTERM)
        server.wait()
        signal.signal(signal.SIGTERM, previous)
