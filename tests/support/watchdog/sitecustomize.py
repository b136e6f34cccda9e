"""Loaded into every process of the demo: records, and stops, any attempt to reach beyond loopback."""

import os
import sys

LOCAL = {None, "", "localhost", "127.0.0.1", "::1"}


def _record(line):
    with open(os.environ["WATCHDOG_LOG"], "a") as log:  # noqa: PTH123
        log.write(line + "\n")


def _watch(event, arguments):
    if event == "import" and arguments[0] == "tensorflow":
        _record("tensorflow in " + ("endpoint" if "bentoml" in " ".join(sys.orig_argv[:4]) else "step"))
    host = None
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    if host not in LOCAL:
        _record(f"connection to {host}")
        raise OSError("the demo may not leave loopback")


sys.addaudithook(_watch)
