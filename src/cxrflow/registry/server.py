"""MLflow's server without its Assistant, which runs shell commands on the host for any loopback peer.

pyproject.toml offers these to `mlflow server --app-name`.
"""

from typing import Any

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send


def _without_assistant(app: ASGIApp) -> ASGIApp:
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        if "/mlflow/assistant" in scope.get("path", ""):
            await JSONResponse({"detail": "The Assistant is turned off."}, 403)(scope, receive, send)
        else:
            await app(scope, receive, send)

    return guarded


def open_app() -> Any:
    from mlflow.server.fastapi_app import app

    return _without_assistant(app)
