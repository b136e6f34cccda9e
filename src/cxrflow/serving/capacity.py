"""Limits on what the endpoint holds at once. Past them a request gets a 503 at once, and does not wait."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from cxrflow.serving.refusals import RequestError

MAX_BATCH = 32
MAX_WAITING_IMAGES = 96
MAX_WAITING_EXPLANATIONS = 2
MAX_HELD_BYTES = 512 * 1024 * 1024


class Allowance:
    """Used from the event loop only, so it needs no lock."""

    def __init__(self, limit: int, what: str) -> None:
        self._free, self._what = limit, what

    @contextmanager
    def share(self, amount: int = 0) -> Iterator[Callable[[int], None]]:
        """Take `amount`, and yield a function that takes more. All of it is given back at the end."""
        held = 0

        def take(more: int) -> None:
            nonlocal held
            if more > self._free:
                raise RequestError("overloaded", f"too many {self._what} are in hand: try again shortly")
            self._free -= more
            held += more

        try:
            take(amount)
            yield take
        finally:
            self._free += held
