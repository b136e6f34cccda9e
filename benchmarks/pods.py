"""Measuring a pipeline's containers from outside: time, memory, disk and the bytes that they fetch."""

import json
import os
import shutil
import socket
import socketserver
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import boto3
import psutil
from botocore.exceptions import BotoCoreError, ClientError

from tests.support.commands import free_port, until
from tests.support.containers import PipelineRun, run_container
from tests.support.servers import Server

IMAGES = "localhost/bench-"
SAMPLE_SECONDS = 0.5


@dataclass(kw_only=True)
class MeasuredRun(PipelineRun):
    """Kubeflow would download a task's input artifacts, so those count as fetched and as disk."""

    scratch: Path
    shared: Path  # Every pod can read it, as if it were in the image.
    sent: list[int]
    pods: list[dict[str, Any]] = field(default_factory=list)
    _alone: threading.Lock = field(default_factory=threading.Lock)

    def start(self, task: str, image: str, environment: dict[str, str], command: list[str], options: list[str]) -> Any:
        artifacts = json.loads(command[command.index("--executor_input") + 1])
        inputs, outputs = (
            [
                Path(each["uri"])
                for named in artifacts.get(side, {}).get("artifacts", {}).values()
                for each in named["artifacts"]
            ]
            for side in ("inputs", "outputs")
        )
        with self._alone, ThreadPoolExecutor(1) as pool:
            disk, pidfile = self.scratch / "disk", self.scratch / "pid"
            for name in "workspace", "tmp":
                (disk / name).mkdir(parents=True)
                (disk / name).chmod(0o777)
                options = [*options, f"--volume={disk / name}:/{name}"]
            options = [*options, f"--volume={self.shared}:{self.shared}:ro", f"--pidfile={pidfile}"]
            began, before, memory, used = time.perf_counter(), self.sent[0], 0, 0
            running = pool.submit(run_container, IMAGES + image, environment, *command, options=options, timeout=None)
            while wait([running], SAMPLE_SECONDS).not_done:
                memory, used = max(memory, _memory(pidfile)), max(used, _bytes_in(disk))
            figures = {
                "seconds": time.perf_counter() - began,
                "memory": memory / 1e9,
                "disk": (max(used, _bytes_in(disk)) + _bytes_in(*inputs, *outputs)) / 1e6,
                "fetched": (self.sent[0] - before + _bytes_in(*inputs)) / 1e6,
            }
            self.pods.append({"task": task, **figures})
            print(self.name, task, {name: round(value, 2) for name, value in figures.items()}, file=sys.stderr)
            shutil.rmtree(disk)
            pidfile.unlink(missing_ok=True)
            return running.result()


def _memory(pidfile: Path) -> int:
    """The sum of the container's processes' peaks so far, as the kernel has kept them."""
    total = 0
    with suppress(OSError, ValueError, psutil.Error):
        first = psutil.Process(int(pidfile.read_text()))
        for process in first, *first.children(recursive=True):
            status = Path(f"/proc/{process.pid}/status").read_text()
            total += sum(1024 * int(line.split()[1]) for line in status.splitlines() if line.startswith("VmHWM"))
    return total


def _bytes_in(*folders: Path) -> int:
    total = 0
    for above, _, names in (found for folder in folders for found in os.walk(folder)):
        for name in names:
            with suppress(FileNotFoundError):
                total += os.lstat(f"{above}/{name}").st_size
    return total


@contextmanager
def counting_relay(url: str) -> Iterator[tuple[str, list[int]]]:
    """Yields another address of a server on loopback, and the number of bytes that have come from it that way."""
    sent, counting = [0], threading.Lock()

    def carry(source: socket.socket, target: socket.socket, counted: bool) -> None:
        with suppress(OSError):
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(2**18):
                with counting:
                    sent[0] += counted * len(data)
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)

    class Relay(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            with socket.create_connection(("127.0.0.1", urlsplit(url).port)) as server:
                threading.Thread(target=carry, args=[self.request, server, False], daemon=True).start()
                carry(server, self.request, True)

    class Listener(socketserver.ThreadingTCPServer):
        daemon_threads, request_queue_size = True, 64

    with Listener(("127.0.0.1", 0), Relay) as listener:
        threading.Thread(target=listener.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{listener.server_address[1]}", sent
        finally:
            listener.shutdown()


@contextmanager
def s3_server_in(folder: Path) -> Iterator[None]:
    """SeaweedFS, which sets AWS_ENDPOINT_URL. Unlike the tests', it has room, and can be started again."""
    folder.mkdir(exist_ok=True)
    identity = {"name": "t", "credentials": [{"accessKey": "test", "secretKey": "test"}], "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    if not (kept := folder / "ports.json").exists():  # The master knows itself by its address.
        parts = [f"-{name}.port{kind}" for name in ("master", "volume", "filer") for kind in ("", ".grpc")]
        kept.write_text(json.dumps([f"{part}={free_port()}" for part in (*parts, "-s3.port.grpc")]))
    command = ["weed", "server", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]
    command += ["-s3", "-s3.port={port}", "-s3.config=s3.json", "-s3.port.iceberg=0", "-master.volumeSizeLimitMB=4096"]
    with Server([*command, "-volume.max=50", *json.loads(kept.read_text())], folder, "/") as server:
        os.environ["AWS_ENDPOINT_URL"] = server.url
        client = boto3.client("s3")

        def writable() -> bool:
            with suppress(BotoCoreError, ClientError):
                if not client.list_buckets()["Buckets"]:
                    client.create_bucket(Bucket="xrays")
                return bool(client.put_object(Bucket="xrays", Key="ready", Body=b"x" * 2000))
            return False

        until(writable, 120)
        yield
