"""Closing connections that bring no request. uvicorn waits for a request's header for ever."""

import asyncio
import resource
from contextlib import suppress
from typing import ClassVar

from uvicorn.config import HTTP_PROTOCOLS
from uvicorn.protocols.http.h11_impl import H11Protocol

HEADER_SECONDS = 10
LINGER_SECONDS = 60  # For a caller to read the last response.
MOST_FILES = 65_536


class Connection(H11Protocol):
    # Those that wait for a request, the longest first, and the most that may.
    waiting: ClassVar[dict["Connection", asyncio.TimerHandle]] = {}
    most_waiting: ClassVar[int] = 512

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._expect_request()

    def handle_events(self) -> None:
        before = self.cycle
        super().handle_events()
        if self.cycle is not before:
            self._stop_waiting()

    def on_response_complete(self) -> None:
        self._expect_request()
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_waiting()
        super().connection_lost(exc)

    def _expect_request(self) -> None:
        self._stop_waiting()
        if len(self.waiting) >= self.most_waiting:
            oldest = next(iter(self.waiting))
            oldest._stop_waiting()
            oldest.transport.abort()
        self.waiting[self] = self.loop.call_later(HEADER_SECONDS, self._hang_up)

    def _hang_up(self) -> None:
        self.transport.close()
        self.waiting[self] = self.loop.call_later(LINGER_SECONDS, self.transport.abort)

    def _stop_waiting(self) -> None:
        if timer := self.waiting.pop(self, None):
            timer.cancel()


def use_for_uvicorn() -> None:
    """BentoML has no option for the protocol. It sets up uvicorn after it has made the app."""
    HTTP_PROTOCOLS["auto"] = f"{__name__}:Connection"
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(MOST_FILES, hard if hard > 0 else MOST_FILES)), hard))
    Connection.most_waiting = min(resource.getrlimit(resource.RLIMIT_NOFILE)[0], MOST_FILES) // 2
