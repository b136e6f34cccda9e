"""Every request comes through here, ahead of BentoML's own routes.

Those would fetch a URL given in place of a file, write uploads to disk, and read a body of any size. Only
BentoML's schema, which its client needs, and its copy of Swagger UI are passed on.
"""

import logging
import re
import time
import traceback
import uuid
from collections.abc import Awaitable, Callable
from pathlib import Path

from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from cxrflow.errors import ImageError
from cxrflow.serving import metrics
from cxrflow.serving.access import Access
from cxrflow.serving.logs import log
from cxrflow.serving.refusals import RequestError, refuse
from cxrflow.serving.routes import Routes

Handler = Callable[[Request], Awaitable[Response]]

_BENTOML = frozenset({"/schema.json", "/static_content/swagger-ui.css", "/static_content/swagger-ui-bundle.js"})
_NEED_A_KEY = frozenset({"/predict", "/predict/batch", "/explain", "/feedback", "/model", "/metrics"})
_SCRIPTS = Path(__file__).with_name("static")
_UNLOGGED = frozenset({"/livez", "/readyz", "/metrics"})
_REQUEST_ID = re.compile(r"[A-Za-z0-9._-]{1,64}")


async def _script(request: Request) -> Response:
    return FileResponse(_SCRIPTS / request.scope["path"].lstrip("/"), media_type="text/javascript")


class Router:
    def __init__(self, app: ASGIApp, routes: Routes, access: Access) -> None:
        self._bentoml = app
        self._access = access
        self._handlers: dict[str, tuple[str, Handler]] = {
            "/predict": ("POST", routes.predict),
            "/predict/batch": ("POST", routes.batch),
            "/explain": ("POST", routes.explain),
            "/feedback": ("POST", routes.feedback),
            "/model": ("GET", routes.model),
            "/livez": ("GET", routes.livez),
            "/readyz": ("GET", routes.readyz),
            "/metrics": ("GET", routes.metrics),
            "/openapi.json": ("GET", routes.openapi),
            "/": ("GET", routes.page),
            "/docs": ("GET", routes.docs),
            **{f"/{path.name}": ("GET", _script) for path in _SCRIPTS.glob("*.js")},
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in _BENTOML:
            await self._bentoml(scope, receive, send)
            return
        began, request = time.perf_counter(), Request(scope, receive)
        route = scope["path"] if scope["path"] in self._handlers else "other"
        offered = request.headers.get("x-request-id", "")
        request_id = offered if _REQUEST_ID.fullmatch(offered) else uuid.uuid4().hex
        code = None
        try:
            response = await self._handle(request, route)
        except (RequestError, ImageError) as error:
            code, response = error.code, refuse(error.code, str(error))
        except Exception as error:
            # The message could quote the upload. The type and the stack cannot.
            stack = traceback.format_tb(error.__traceback__)
            log("error", logging.ERROR, request_id=request_id, type=type(error).__name__, stack=stack)
            code, response = ("internal", refuse("internal", f"request {request_id} failed; the log has the cause"))
        if code == "method_not_allowed":
            response.headers["Allow"] = self._handlers[route][0]
        response.headers.update(
            {"X-Request-ID": request_id, "Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
        )
        await response(scope, receive, send)
        if call := getattr(request.state, "call", None):
            call.sent.set()

        seconds = time.perf_counter() - began
        metrics.REQUESTS.labels(route, response.status_code).inc()
        metrics.LATENCY.labels(route).observe(seconds)
        if route not in _UNLOGGED:
            log(
                "request",
                request_id=request_id,
                route=route,
                status=response.status_code,
                code=code,
                ms=round(seconds * 1000, 1),
            )

    async def _handle(self, request: Request, route: str) -> Response:
        if route not in self._handlers:
            raise RequestError("not_found", "there is no such route: /docs lists them")
        method, handler = self._handlers[route]
        if request.method != method and (request.method, method) != ("HEAD", "GET"):
            raise RequestError("method_not_allowed", f"{route} takes {method}")
        if route in _NEED_A_KEY:
            self._access.check(request)
        return await handler(request)
