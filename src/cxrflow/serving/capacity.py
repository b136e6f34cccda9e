"""Limits on what the endpoint holds at once. Past them a request gets a 503, and joins no queue."""

from collections.abc import Iterator
from contextlib import contextmanager

from cxrflow.serving.refusals import RequestError

MAX_BATCH = 32
MAX_WAITING_IMAGES = 96
MAX_WAITING_EXPLANATIONS = 2
MAX_WAITING_LABELS = 256
MAX_HELD_BYTES = 512 * 1024 * 1024
STUCK_SECONDS = 3.0  # A worker whose threads have all been at one image for so long is not ready for more.


def overloaded(what: str) -> RequestError:
    return RequestError("overloaded", f"too many {what} are in hand: try again shortly")


class Allowance:
    """Used from the event loop only, so it needs no lock."""

    def __init__(self, limit: int, what: str) -> None:
        self._free, self._what = limit, what

    @contextmanager
    def share(self, amount: int) -> Iterator[None]:
        if amount > self._free:
            raise overloaded(self._what)
        self._free -= amount
        try:
            yield
        finally:
            self._free += amount
