"""Events for whoever is watching: a JSON line each, appended to the file that CXRFLOW_EVENTS names.

Steps run in processes of their own, whose output is the libraries' log. This is their line to the terminal.
"""

import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

EVENTS_VARIABLE = "CXRFLOW_EVENTS"


def emit(kind: str, **fields: object) -> None:
    if path := os.environ.get(EVENTS_VARIABLE):
        with Path(path).open("a") as events:
            events.write(json.dumps({"kind": kind, **fields}) + "\n")


def note(text: str) -> None:
    emit("note", text=text)
    if not os.environ.get(EVENTS_VARIABLE):  # In a pod, the log is all there is.
        print(f"note: {text}", file=sys.stderr)


@contextmanager
def bar(title: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances a progress bar."""
    done, shown_at = 0, 0.0

    def advance(count: int) -> None:
        nonlocal done, shown_at
        done += count
        if time.monotonic() - shown_at > 0.1:
            shown_at = time.monotonic()
            emit("bar", title=title, done=done, total=total)

    try:
        yield advance
    finally:
        emit("bar-end", title=title)
