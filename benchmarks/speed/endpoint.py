"""`/predict` under load, and for one caller. The callers share the machine with the servers."""

import http.client
import os
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.speed.bench import BASELINE, CXRFLOW, NETWORKS, Bench, report
from cxrflow.processes import running
from cxrflow.serving.launch import free_address

CONNECTIONS = 8
LOADED, LONE = 48, 40  # Requests in a round.
TARGETS = {"small PNG": 3, "full-size JPEG": 2}


def call(port: int, route: str, bodies: Sequence[bytes]) -> list[float]:
    connection, seconds = http.client.HTTPConnection("127.0.0.1", port), []
    for body in bodies:
        began = time.perf_counter()
        connection.request("POST", route, body)
        response = connection.getresponse()
        text = response.read()
        assert response.status == 200, text
        seconds.append(time.perf_counter() - began)
    connection.close()
    return seconds


def throughput(port: int, route: str, bodies: Sequence[bytes]) -> float:
    with ThreadPoolExecutor(CONNECTIONS) as pool:
        began = time.perf_counter()
        list(pool.map(partial(call, port, route), [bodies[at::CONNECTIONS] for at in range(CONNECTIONS)]))
        return len(bodies) / (time.perf_counter() - began)


def start(servers: ExitStack, home: Path, probe: str, *command: str, **variables: str) -> int:
    """Returns the port, which is added to the command."""
    _, port = free_address("127.0.0.1", 0)
    quiet = ["sh", "-c", 'exec "$@" >>"$0" 2>&1', str(home / "servers.log"), *command, str(port)]
    environment = {**os.environ, "CXRFLOW_HOME": str(home), **variables}
    servers.enter_context(running(quiet, environment, f"http://127.0.0.1:{port}{probe}", "see servers.log"))
    return port


def measure(bench: Bench) -> None:
    titles, inputs = {network: bench.model(network) for network in NETWORKS}, bench.inputs()
    with ExitStack() as servers:
        theirs = start(servers, bench.home, "/docs", *BASELINE, "serve")
        for network, title in titles.items():
            ours = start(servers, bench.home, "/readyz", *CXRFLOW, "serve", network, "--port")
            routes = [(ours, "/predict"), (theirs, f"/{network}/function"), (theirs, f"/{network}/predict")]
            for kind, files in inputs.items():
                bodies = [files[at % len(files)].read_bytes() for at in range(LOADED)]
                for route in routes:
                    throughput(*route, bodies[:CONNECTIONS])
                rates = bench.interleaved(*(partial(throughput, *route, bodies) for route in routes))
                report(f"Throughput against `model.predict`: {title}; {kind}", rates[0], rates[2], "a second", 12)
                report(f"Throughput against `tf.function`: {title}; {kind}", *rates[:2], "a second", TARGETS.get(kind))
                rounds = [[call(*route, bodies[:LONE]) for route in routes[:2]] for _ in range(bench.rounds)]
                for share in 50, 99:
                    waits = 1000 * np.percentile(rounds, share, axis=(0, 2))
                    report(f"Latency at p{share} against `tf.function`: {title}; {kind}", *waits, "ms", 2)
