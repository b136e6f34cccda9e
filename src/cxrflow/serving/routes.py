"""The endpoint's routes."""

import asyncio
import dataclasses
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from prometheus_client import CONTENT_TYPE_LATEST
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response

from cxrflow.errors import ImageError
from cxrflow.imaging.parallel import CORES
from cxrflow.pages import render
from cxrflow.serving import answers, capacity, metrics
from cxrflow.serving.access import Access
from cxrflow.serving.capacity import Allowance
from cxrflow.serving.openapi import specification
from cxrflow.serving.refusals import RequestError
from cxrflow.serving.uploads import read_images
from cxrflow.serving.watcher import Served, Watcher

Work = Callable[[Served, bytes], dict[str, Any]]

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)


class Routes:
    def __init__(self, watcher: Watcher, access: Access) -> None:
        self._watcher, self._access = watcher, access
        self._bytes = Allowance(capacity.MAX_HELD_BYTES, "uploads")
        self._images = Allowance(capacity.MAX_WAITING_IMAGES, "images")
        self._explanations = Allowance(capacity.MAX_WAITING_EXPLANATIONS, "explanations")
        # The number of threads also bounds how many decoded images exist at once.
        self._predicting = ThreadPoolExecutor(min(CORES, 16) + 1, "predict")
        self._explaining = ThreadPoolExecutor(1, "explain")

    async def predict(self, request: Request) -> Response:
        return await self._single(request, answers.predict, self._images, self._predicting)

    async def explain(self, request: Request) -> Response:
        return await self._single(request, answers.explain, self._explanations, self._explaining)

    async def batch(self, request: Request) -> Response:
        self._served()
        with self._bytes.share() as reserve:
            images = await read_images(request, capacity.MAX_BATCH, reserve)
            with self._images.share(len(images)):
                served, loop = self._served(), asyncio.get_running_loop()
                jobs = [loop.run_in_executor(self._predicting, _answer_or_error, served, data) for data in images]
                return JSONResponse(await asyncio.gather(*jobs))

    async def model(self, _: Request) -> Response:
        served, watcher = self._served(), self._watcher
        bundle = served.predictor.bundle
        return JSONResponse(
            {
                **served.version.identity,
                "about": served.version.tags.get("about", ""),
                "gate_reason": served.version.tags.get("gate_reason", ""),
                "follows": str(watcher.reference),
                "classes": bundle.classes,
                "multi_label": bundle.calibration.multi_label,
                "thresholds": bundle.thresholds,
                "precision": served.predictor.precision,
                "tolerance": bundle.tolerance,
                "drift": served.drift.indices(),
                "refused": dataclasses.asdict(refusal) if (refusal := watcher.refusal) else None,
                "registry_reachable": watcher.registry_problem is None,
            }
        )

    async def livez(self, _: Request) -> Response:
        return JSONResponse({"status": "ok"})

    async def readyz(self, request: Request) -> Response:
        if self._watcher.served is None and self._access.needs_key and self._watcher.refusal:
            # The probe is open to all, and a gate's reasons are not.
            raise RequestError("no_champion", "the champion was refused: /model says why")
        self._served()
        return await self.livez(request)

    async def metrics(self, _: Request) -> Response:
        return Response(await asyncio.to_thread(metrics.exposition), media_type=CONTENT_TYPE_LATEST)

    async def openapi(self, _: Request) -> Response:
        return JSONResponse(specification(self._access.needs_key))

    async def page(self, _: Request) -> Response:
        return self._html("upload.html")

    async def docs(self, _: Request) -> Response:
        return self._html("docs.html")

    def _html(self, template: str) -> Response:
        return HTMLResponse(
            render(template, needs_key=self._access.needs_key), headers={"Content-Security-Policy": _POLICY}
        )

    async def _single(self, request: Request, work: Work, queue: Allowance, pool: ThreadPoolExecutor) -> Response:
        self._served()
        with self._bytes.share() as reserve:
            (data,) = await read_images(request, 1, reserve)
            with queue.share(1):
                return JSONResponse(await asyncio.get_running_loop().run_in_executor(pool, work, self._served(), data))

    def _served(self) -> Served:
        if served := self._watcher.served:
            return served
        raise RequestError("no_champion", self._watcher.absence)


def _answer_or_error(served: Served, data: bytes) -> dict[str, Any]:
    try:
        return answers.predict(served, data)
    except ImageError as error:
        metrics.REFUSALS.labels(error.code).inc()
        return error.as_json()
