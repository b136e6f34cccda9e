"""Starting the endpoint with BentoML's server."""

import os
import random
import socket
import sys
from pathlib import Path

from cxrflow.errors import CxrflowError
from cxrflow.home import Home
from cxrflow.processes import OWNER_VARIABLE

# The system hands out higher ones, and could give the one that was chosen to BentoML's own sockets.
SPARE_PORTS = range(10_000, 32_768)


def free_address(host: str, port: int) -> tuple[str, int]:
    """The numeric address to listen on. Port 0 picks any free one."""
    try:
        family, _, _, _, (numeric, _, *scope) = socket.getaddrinfo(
            "127.0.0.1" if host == "localhost" else host, port, flags=socket.AI_NUMERICHOST
        )[0]
    except socket.gaierror:
        raise CxrflowError(f"--host takes an IP address, not {host}") from None
    for tried in [port] if port else random.SystemRandom().sample(SPARE_PORTS, 20):
        try:
            with socket.socket(family) as probe:
                probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                probe.bind((numeric, tried, *scope))
                return str(numeric), tried
        except OSError as error:
            cause = error.strerror
    raise CxrflowError(f"cannot listen on {host}:{tried} ({cause}): choose another --port")


def url(host: str, port: int) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def bentoml_home(home: Home, host: str, port: int) -> Path:
    """One for each endpoint: BentoML keeps the workers' metrics in it, and wipes them at each start."""
    return home.state / "bentoml" / f"{socket.gethostname()}-{host}-{port}"


def endpoint_command(home: Home, model: str, host: str, port: int) -> tuple[list[str], dict[str, str]]:
    """The command line and its environment. The endpoint's workers end when the calling process does."""
    # BentoML imports from its working folder, and reads any project file there, so give it an empty one.
    own = bentoml_home(home, host, port)
    (own / "empty").mkdir(parents=True, exist_ok=True)
    command = [sys.executable, "-P", "-m", "bentoml", "serve", "cxrflow.serving.service:service"]
    command += ["--host", host, "--port", str(port), "--working-dir", str(own / "empty"), "--quiet"]
    return command, {
        **os.environ,
        "CXRFLOW_HOME": str(home.root),
        "CXRFLOW_MODEL": model,
        "BENTOML_HOME": str(own),
        OWNER_VARIABLE: str(os.getpid()),
    }
