import os
import signal
import subprocess
import sys
from contextlib import suppress

import httpx
import psutil

from tests.support.commands import ROOT, free_port, until


class Server:
    """A program on a loopback port. `{port}` in its command is filled in."""

    def __init__(self, command, folder, probe, **environment):
        self.port, self.folder, self.probe = free_port(), folder, probe
        self.url, self.log = f"http://127.0.0.1:{self.port}", folder / f"server-{self.port}.log"
        self.command = [str(part).replace("{port}", str(self.port)) for part in command]
        self.environment = {**os.environ, **environment}
        self.client = httpx.Client(base_url=self.url, timeout=120, trust_env=False)

    def answers(self, path):
        assert self.process.poll() is None, self.log.read_text()
        with suppress(httpx.TransportError):
            return self.client.get(path).status_code < 500
        return False

    def __enter__(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                self.command, cwd=self.folder, env=self.environment, stdout=log, stderr=log, start_new_session=True
            )
        try:
            until(lambda: self.answers(self.probe), 90)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        with suppress(psutil.NoSuchProcess):
            for process in psutil.Process(self.process.pid).children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


def mlflow_server(folder):
    command = [
        sys.executable,
        "-m",
        "mlflow",
        "--env-file",
        ROOT / "mlflow/server.env",
        "server",
        "--app-name",
        "cxrflow",
    ]
    command += ["--host", "127.0.0.1", "--port", "{port}", "--backend-store-uri", f"sqlite:///{folder}/server.db"]
    command += ["--artifacts-destination", folder / "artifacts"]
    return Server(command, folder, "/health")


def endpoint(folder, model, tracking_uri, probe="/readyz", **environment):
    command = [sys.executable, "-m", "cxrflow", "serve", model, "--port", "{port}"]
    return Server(command, folder, probe, CXRFLOW_HOME=str(folder), MLFLOW_TRACKING_URI=tracking_uri, **environment)


def served(server):
    return server.client.get("/model").json()


def metric(server, series):
    lines = server.client.get("/metrics").text.splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith(series))
