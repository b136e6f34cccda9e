import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import boto3
import httpx
import psutil
from botocore.exceptions import BotoCoreError, ClientError

from tests.support.commands import ROOT, free_port, need_programs, shell, until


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
            until(lambda: self.answers(self.probe), 180)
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


@contextmanager
def s3_server(folder):
    """SeaweedFS, with the bucket `xrays`."""
    need_programs("weed")
    identity = '{"name": "t", "credentials": [{"accessKey": "test", "secretKey": "test"}], "actions": ["Admin"]}'
    (folder / "s3.json").write_text(f'{{"identities": [{identity}]}}')
    command = ["weed", "server", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]
    command += ["-s3", "-s3.port={port}", "-s3.config=s3.json", "-s3.port.iceberg=0", "-master.volumeSizeLimitMB=64"]
    command += [f"-{name}.port{kind}={free_port()}" for name in ("master", "volume", "filer") for kind in ("", ".grpc")]
    command += [f"-s3.port.grpc={free_port()}", "-volume.max=50"]
    with Server(command, folder, "/") as server:
        client = boto3.client("s3", endpoint_url=server.url)

        def writable():
            try:
                if not client.list_buckets()["Buckets"]:
                    client.create_bucket(Bucket="xrays")
                return client.put_object(Bucket="xrays", Key="ready", Body=b"x" * 2000)
            except (BotoCoreError, ClientError):
                return False

        until(writable, 120)
        yield client


@contextmanager
def postgres(password):
    """Yields the port of a server with the user and database `mlflow`. PostgreSQL refuses to run as root."""
    need_programs("initdb", "pg_ctl")
    user, port = "nobody" if os.geteuid() == 0 else None, free_port()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(password)
        if user:
            shutil.chown(folder, user)
        options = {
            "user": user,
            "cwd": folder,
            "env": os.environ | {"PGDATA": f"{folder}/data", "PGPASSWORD": password},
        }
        shell("initdb", "--username=mlflow", "--pwfile=password", "--auth=scram-sha-256", "--no-sync", **options)
        shell("pg_ctl", "start", "--log=log", f"--options=-h 127.0.0.1 -p {port} -k {folder} -F", **options)
        try:
            shell("createdb", "--host=127.0.0.1", f"--port={port}", "--username=mlflow", "mlflow", **options)
            yield port
        finally:
            shell("pg_ctl", "stop", "--mode=immediate", **options)


@contextmanager
def webhook(status=200):
    """Yields a URL, and the list of the JSON bodies that have been posted to it."""
    bodies = []

    class Listener(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
            self.send_response(status)
            self.end_headers()

    with in_thread(Listener) as url:
        yield f"{url}/secret-path", bodies


@contextmanager
def in_thread(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def endpoint(folder, model, tracking_uri, probe="/readyz", **environment):
    command = [sys.executable, "-m", "cxrflow", "serve", model, "--port", "{port}"]
    return Server(command, folder, probe, CXRFLOW_HOME=str(folder), MLFLOW_TRACKING_URI=tracking_uri, **environment)


def served(server):
    return server.client.get("/model").json()


def metric(server, series):
    lines = server.client.get("/metrics").text.splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith(series))
