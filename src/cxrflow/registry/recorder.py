"""Inside MLflow's server: putting each champion on record as the alias moves, whoever moves it."""

import asyncio
import json
import logging
import os
from pathlib import Path

from mlflow.server.constants import BACKEND_STORE_URI_ENV_VAR, REGISTRY_STORE_URI_ENV_VAR
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cxrflow.home import Home
from cxrflow.registry.champions import record_champion
from cxrflow.registry.versions import models_with_champions
from cxrflow.settings import Settings

# An override can turn a champion that was refused into one that is served.
_ROUTES = ("/registered-models/alias", "/model-versions/set-tag")


def recording_champions(app: ASGIApp) -> ASGIApp:
    store = os.environ.get(REGISTRY_STORE_URI_ENV_VAR) or os.environ[BACKEND_STORE_URI_ENV_VAR]
    home = Home(Path(), Settings.model_construct(tracking_uri=store))

    def record(body: bytes | None) -> None:
        try:
            for name in [json.loads(body)["name"]] if body else models_with_champions(home):
                record_champion(home, name)
        except Exception:  # The request has been carried out, and must be answered as such.
            logging.getLogger(__name__).exception("a champion was not put on record")

    async def recording(scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST" or not scope["path"].endswith(_ROUTES):
            return await app(scope, receive, send)
        body = bytearray()

        async def receive_and_keep() -> Message:
            message = await receive()
            body.extend(message.get("body", b""))
            return message

        async def record_and_send(message: Message) -> None:
            # Before the answer, so that the caller's next move cannot overtake it.
            if message["type"] == "http.response.start" and message["status"] == 200:
                await asyncio.to_thread(record, bytes(body))
            await send(message)

        return await app(scope, receive_and_keep, record_and_send)

    record(None)  # Those that were set while this server was not running.
    return recording
