"""The endpoint's routes."""

import asyncio
import dataclasses
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from prometheus_client import CONTENT_TYPE_LATEST
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response

from cxrflow.errors import ImageError
from cxrflow.imaging.parallel import CORES
from cxrflow.pages import render
from cxrflow.serving import capacity, feedback, metrics
from cxrflow.serving.access import Access
from cxrflow.serving.answers import Answerer, Call
from cxrflow.serving.capacity import Allowance
from cxrflow.serving.feedback import Feedback
from cxrflow.serving.openapi import specification
from cxrflow.serving.refusals import RequestError
from cxrflow.serving.uploads import Uploads
from cxrflow.serving.watcher import Served, Watcher

Work = Callable[[Call, bytes], dict[str, Any]]

THREADS = min(CORES, 16) + 1  # This also bounds how many images are being decoded at once.
CALLER_GONE = 499  # As nginx logs it. Nobody receives it.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)


class Routes:
    def __init__(self, watcher: Watcher, access: Access, answerer: Answerer, labeller: Feedback) -> None:
        self._watcher, self._access, self._answerer, self._labeller = watcher, access, answerer, labeller
        self._uploads = Uploads()
        self._images = Allowance(capacity.MAX_WAITING_IMAGES, "images")
        self._explanations = Allowance(capacity.MAX_WAITING_EXPLANATIONS, "explanations")
        self._labels = Allowance(capacity.MAX_WAITING_LABELS, "labels")
        self._predicting = ThreadPoolExecutor(THREADS, "predict")
        self._explaining = ThreadPoolExecutor(1, "explain")
        self._labelling = ThreadPoolExecutor(8, "feedback")

    async def predict(self, request: Request) -> Response:
        return await self._answer(request, self._answerer.predict, self._images, self._predicting)

    async def explain(self, request: Request) -> Response:
        repeats = request.query_params.get("id", "")
        return await self._answer(request, self._answerer.explain, self._explanations, self._explaining, 1, repeats)

    async def batch(self, request: Request) -> Response:
        return await self._answer(request, self._answer_or_error, self._images, self._predicting, capacity.MAX_BATCH)

    async def feedback(self, request: Request) -> Response:
        async with self._uploads.read(request, limit=feedback.MAX_BODY) as (body,):
            with self._labels.share(1):
                taken = self._labelling.submit(self._labeller.take, self._served(), body)
                return JSONResponse(await asyncio.wrap_future(taken))

    async def model(self, _: Request) -> Response:
        served, watcher = self._served(), self._watcher
        bundle, shadow = served.predictor.bundle, self._answerer.shadow and self._answerer.shadow.version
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
                "shadow": shadow.identity if shadow else None,
            }
        )

    async def livez(self, _: Request) -> Response:
        return JSONResponse({"status": "ok"})

    async def readyz(self, request: Request) -> Response:
        if self._watcher.served is None and self._access.needs_key and self._watcher.refusal:
            # The probe is open to all, and a gate's reasons are not.
            raise RequestError("no_champion", "the champion was refused: /model says why")
        self._served()
        if self._answerer.is_stuck(THREADS, capacity.STUCK_SECONDS):
            raise RequestError("overloaded", "every thread is held up by a slow image")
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

    async def _answer(
        self,
        request: Request,
        work: Work,
        queue: Allowance,
        pool: ThreadPoolExecutor,
        at_most: int = 1,
        repeats: str = "",
    ) -> Response:
        served = self._served()
        try:
            async with self._uploads.read(request, at_most) as images:
                with queue.share(len(images)):
                    call = request.state.call = Call(self._served(), repeats)
                    jobs = [pool.submit(work, call, data) for data in images]
                    listening = asyncio.create_task(_stop_when_gone(request, call, jobs))
                    outcomes = await asyncio.gather(*map(asyncio.wrap_future, jobs), return_exceptions=True)
                    listening.cancel()
        except RequestError as error:
            self._answerer.recorder.add_refusal(error.code, served.version)
            raise
        if call.gone:
            return Response(status_code=CALLER_GONE)
        for outcome in outcomes:
            if isinstance(outcome, BaseException):
                raise outcome
        return JSONResponse(outcomes if at_most > 1 else outcomes[0])

    def _answer_or_error(self, call: Call, data: bytes) -> dict[str, Any]:
        try:
            return self._answerer.predict(call, data)
        except ImageError as error:
            metrics.REFUSALS.labels(error.code).inc()
            return error.as_json()

    def _served(self) -> Served:
        if served := self._watcher.served:
            return served
        raise RequestError("no_champion", self._watcher.absence)


async def _stop_when_gone(request: Request, call: Call, jobs: list[Future[dict[str, Any]]]) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
    call.gone = True
    for job in jobs:
        job.cancel()
