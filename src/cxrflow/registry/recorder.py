"""Inside MLflow's server: putting each champion on record and keeping the pages true, whoever makes the change."""

import asyncio
import json
import logging
import os
import threading
from functools import partial
from pathlib import Path

from mlflow.server.constants import ARTIFACTS_DESTINATION_ENV_VAR, BACKEND_STORE_URI_ENV_VAR, REGISTRY_STORE_URI_ENV_VAR
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cxrflow.home import Home
from cxrflow.model_version import HIDDEN, OVERRIDE
from cxrflow.registry.champions import record_champion
from cxrflow.registry.faults import Check, as_noted, by_checksums
from cxrflow.registry.pages import update_pages
from cxrflow.registry.versions import CHAMPION, model_names
from cxrflow.settings import Settings

_ROUTES = (
    "/registered-models/alias",
    *(f"/model-versions/{action}" for action in ("create", "delete", "update", "set-tag", "delete-tag")),
    *(f"/registered-models/{action}" for action in ("rename", "update", "set-tag", "delete-tag")),
)
_log = logging.getLogger(__name__)


def recording_champions(app: ASGIApp) -> ASGIApp:
    store = os.environ.get(REGISTRY_STORE_URI_ENV_VAR) or os.environ[BACKEND_STORE_URI_ENV_VAR]
    home, one_at_a_time = Home(Path(), Settings.model_construct(tracking_uri=store)), dict[str, threading.Lock]()
    verify = partial(by_checksums, os.environ.get(ARTIFACTS_DESTINATION_ENV_VAR, ""))

    def record(name: str, check: Check) -> None:
        try:
            record_champion(home, name)
            with one_at_a_time.setdefault(name, threading.Lock()):
                update_pages(home, name, check)
        except Exception:  # One model must not keep the server from the others.
            _log.exception("the champion of a model was not put on record, or not on its page")

    def after(path: str, body: bytes) -> None:
        try:
            asked = json.loads(body) if body else {}
            key = asked.get("key", "") if path.endswith("-tag") else ""
            if key.startswith(HIDDEN):
                return  # A cxrflow command is at work, and must not find the record changed between two of its writes.
            moved = asked.get("alias") == CHAMPION if path.endswith("/alias") else path.endswith("/delete")
            check: Check = verify if moved or key == OVERRIDE else as_noted
            for name in [asked["new_name" if path.endswith("/rename") else "name"]] if asked else model_names(home):
                record(name, check)
        except Exception:  # The request has been carried out, and must be answered as such.
            _log.exception("a change was not put on record")

    async def recording(scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") not in ("POST", "PATCH", "DELETE") or not scope["path"].endswith(_ROUTES):
            return await app(scope, receive, send)
        body = bytearray()

        async def receive_and_keep() -> Message:
            message = await receive()
            body.extend(message.get("body", b""))
            return message

        async def record_and_send(message: Message) -> None:
            # Before the answer, so that the caller's next move cannot overtake it.
            if message["type"] == "http.response.start" and message["status"] == 200:
                await asyncio.to_thread(after, scope["path"], bytes(body))
            await send(message)

        return await app(scope, receive_and_keep, record_and_send)

    after("", b"")  # What changed while this server was not running.
    return recording
