"""MLflow's server without its Assistant, which runs shell commands on the host for any loopback peer, and
with a record of where the alias `champion` has been, and pages that say what is served.

pyproject.toml offers these to `mlflow server --app-name`.
"""

import base64
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from cxrflow.errors import CxrflowError
from cxrflow.registry.accounts import READ_ONLY, set_up_accounts, write_configuration
from cxrflow.registry.recorder import recording_champions


def open_app() -> Any:
    from mlflow.server.fastapi_app import app

    return _without_assistant(recording_champions(app))


def authenticated_app() -> Any:
    with tempfile.NamedTemporaryFile(suffix=".ini") as file:
        try:
            write_configuration(Path(file.name))
        except CxrflowError as error:
            raise SystemExit(f"error: {error}") from None
        os.environ["MLFLOW_AUTH_CONFIG_PATH"] = file.name
        from mlflow.server import auth  # It reads the file as it is imported.

        app = auth.create_app()
    set_up_accounts(auth.store)
    # MLflow lets any account create experiments and models, whatever its permissions.
    app = recording_champions(app)
    return _without_assistant(_refusing(app, _is_write_by_reader, f"The account {READ_ONLY} can only read."))


def _without_assistant(app: ASGIApp) -> ASGIApp:
    return _refusing(app, lambda scope: "/mlflow/assistant" in scope["path"], "The Assistant is turned off.")


def _is_write_by_reader(scope: Scope) -> bool:
    if scope.get("method") not in ("GET", "HEAD"):
        for header in Headers(scope=scope).getlist("authorization"):
            with suppress(ValueError, IndexError):
                if base64.b64decode(header.split(maxsplit=1)[1]).startswith(f"{READ_ONLY}:".encode()):
                    return True
    return False


def _refusing(app: ASGIApp, is_refused: Callable[[Scope], bool], reason: str) -> ASGIApp:
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan" and is_refused(scope):
            await JSONResponse({"detail": reason}, 403)(scope, receive, send)
        else:
            await app(scope, receive, send)

    return guarded
