"""The BentoML service. CXRFLOW_MODEL names what it serves."""

import logging
import os
import warnings
from functools import cache
from pathlib import Path
from typing import Any

import bentoml

from cxrflow.errors import CxrflowError
from cxrflow.home import Home
from cxrflow.processes import end_with_owner
from cxrflow.registry.versions import Reference
from cxrflow.serving import connections
from cxrflow.serving.access import Access
from cxrflow.serving.answers import Answerer, Call
from cxrflow.serving.feedback import Feedback
from cxrflow.serving.recorder import Recorder
from cxrflow.serving.router import Router
from cxrflow.serving.routes import Routes
from cxrflow.serving.shadow import Shadow
from cxrflow.serving.watcher import Watcher
from cxrflow.settings import load_settings


@cache
def _parts() -> tuple[Home, Watcher, Answerer]:
    """One of each in a worker process."""
    home = Home.open()
    if not home.settings.model:
        raise CxrflowError("set CXRFLOW_MODEL to the model to serve")
    reference = Reference.parse(home.settings.model)
    recorder = Recorder(home, reference.name)
    return home, Watcher(home, reference), Answerer(recorder, Shadow(home, recorder) if home.settings.shadow else None)


class Endpoint:
    def __init__(self) -> None:
        end_with_owner()
        # The watcher asks again in a second. MLflow's own patience would leave it blind for minutes.
        os.environ.update(MLFLOW_HTTP_REQUEST_MAX_RETRIES="0", MLFLOW_HTTP_REQUEST_TIMEOUT="10")
        # pydicom's warnings quote the tags of an upload.
        warnings.filterwarnings("ignore", module="pydicom")
        logging.getLogger("pydicom").disabled = True
        _, self._watcher, self._answerer = _parts()
        # Each stops after those that give it work.
        self._threads = [part for part in (self._watcher, self._answerer.shadow, self._answerer.recorder) if part]
        for part in self._threads:
            part.start()

    @bentoml.on_shutdown  # type: ignore[untyped-decorator]
    def stop(self) -> None:
        for part in self._threads:
            part.stop()

    @bentoml.api  # type: ignore[untyped-decorator]
    def predict(self, image: Path) -> dict[str, Any]:
        """Classify a chest X-ray. BentoML's client learns the route from this; over HTTP, `Router` answers it."""
        if self._watcher.served is None:
            raise CxrflowError(self._watcher.absence)
        return self._answerer.predict(Call(self._watcher.served), image.read_bytes())


class _Service(bentoml.Service):  # type: ignore[misc]
    def to_asgi(self, is_main: bool = True) -> Router:
        """`Router` goes outside BentoML's middleware, whose timeout keeps 5 KB of each request until it runs out."""
        home, watcher, answerer = _parts()
        connections.use_for_uvicorn()
        access = Access(home.settings)
        routes = Routes(watcher, access, answerer, Feedback(home, answerer.recorder))
        return Router(super().to_asgi(is_main), routes, access)


service = bentoml.service(
    Endpoint,
    name="cxrflow",
    workers=load_settings().workers,
    http={"host": "127.0.0.1"},
    service_class=_Service,
    # BentoML's own would make a series for every path that anyone asks for, and log in another format.
    metrics={"enabled": False},
    logging={"access": {"enabled": False}},
)
