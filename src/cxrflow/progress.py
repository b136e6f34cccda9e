"""Events for whoever is watching: a JSON line each, appended to the file that CXRFLOW_EVENTS names.

Steps run in processes of their own, whose output is the libraries' log. This is their line to the terminal.
"""

import json
import os
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

EVENTS_VARIABLE = "CXRFLOW_EVENTS"


Event = dict[str, Any]


def emit(kind: str, **fields: object) -> None:
    _append(os.environ.get(EVENTS_VARIABLE), json.dumps({"kind": kind, **fields}))


def _append(path: str | None, line: str) -> None:
    if path:
        with Path(path).open("a") as events:
            events.write(line + "\n")


@contextmanager
def listening(listener: Callable[[Event], None], folder: Path) -> Iterator[None]:
    """Pass on the events of this process and its children as they come. An outer listener still gets them."""
    outer = os.environ.get(EVENTS_VARIABLE)

    def pass_on(event: Event) -> None:
        listener(event)
        _append(outer, json.dumps(event))

    with following(pass_on, folder) as events:
        os.environ[EVENTS_VARIABLE] = events
        try:
            yield
        finally:
            del os.environ[EVENTS_VARIABLE]
            os.environ.update({EVENTS_VARIABLE: outer} if outer else {})


@contextmanager
def following(listener: Callable[[Event], None], folder: Path) -> Iterator[str]:
    """Yield the path of a new file of events, and pass on each one that is appended to it."""
    finished = threading.Event()

    def follow(events: TextIO) -> None:
        pending, last = "", False
        while not last:
            last = finished.wait(0.05)
            *lines, pending = (pending + events.read()).split("\n")
            for line in lines:
                listener(json.loads(line))

    folder.mkdir(exist_ok=True)
    with tempfile.NamedTemporaryFile("r", dir=folder, suffix=".events") as events:
        reader = threading.Thread(target=follow, args=[events], daemon=True)
        reader.start()
        try:
            yield events.name
        finally:
            finished.set()
            reader.join()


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
