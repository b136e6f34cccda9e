"""What a trial pod runs, with a step's image, account and settings. It writes its findings to a file, as JSON."""

import json
import os
import socket
import sys
import uuid
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from cxrflow.data.storage.publishing import open_remote, published
from cxrflow.errors import CxrflowError
from cxrflow.home import Home
from cxrflow.object_store import Prefix
from cxrflow.pipeline.check.findings import Finding, attempt
from cxrflow.telemetry import opt_out

DETAIL = 450  # Characters. Kubernetes keeps 4 KB of the file.
_TRIAL = {"format": 1}


def probe(home: Home, asked: dict[str, Any]) -> Iterator[Finding]:
    if asked.get("gpu"):
        yield attempt("gpu", _gpu)
        return
    yield attempt("store", lambda: _writable(open_remote(home), "runs/", "cache/"))
    yield attempt("data", lambda: f"version {published(open_remote(home))} is published")
    if answers := home.settings.answers_remote:
        yield attempt("answers", lambda: _writable(Prefix.open(answers), ""))
    yield attempt("mlflow", lambda: _mlflow(home))
    if database := asked.get("database"):
        yield attempt("network", lambda: _closed(*database))
    if artifacts := asked.get("artifacts"):  # Last, since it may change the endpoint.
        yield attempt("artifacts", lambda: _artifacts(*artifacts))


def _writable(prefix: Prefix, *folders: str) -> str:
    for name in (f"{folder}check-{uuid.uuid4().hex}.json" for folder in folders):
        prefix.write_record(name, _TRIAL)
        try:
            prefix.read_record(name, _TRIAL["format"])
            prefix.names(name)
        finally:
            prefix.delete(name)
    return f"a step can write, read, list and delete in {prefix.url}"


def _artifacts(root: str, endpoint: str | None) -> str:
    """The launcher needs no right to delete, so each check writes over the same object."""
    if endpoint:
        os.environ["AWS_ENDPOINT_URL"] = endpoint
    try:
        prefix = Prefix.open(f"s3://{root.partition('://')[2]}")
        prefix.write_record(name := "cxrflow/check.json", _TRIAL)
        prefix.read_record(name, _TRIAL["format"])
        prefix.names(name)
    except CxrflowError as error:
        raise CxrflowError(f"Kubeflow moves its artifacts with the step's own credentials: {error}") from error
    return f"a step can write, read and list Kubeflow's artifacts in {root}"


def _mlflow(home: Home) -> str:
    from cxrflow.registry.connection import connect

    # A network policy can take a few seconds to admit a new pod. MLflow's own patience is minutes.
    os.environ.update(MLFLOW_HTTP_REQUEST_MAX_RETRIES="2", MLFLOW_HTTP_REQUEST_TIMEOUT="15")
    with connect(home) as client:
        client.search_experiments(max_results=1)
    return "MLflow accepts the pipeline's login"


def _closed(host: str, port: int) -> str:
    try:
        socket.create_connection((host, port), timeout=5).close()
    except OSError:
        return "a step cannot reach MLflow's database, so the network policies are enforced"
    raise CxrflowError(
        "a step can reach MLflow's database, so the cluster enforces no network policy: "
        "on EKS, see infra/eks/network-policy.yaml"
    )


def _gpu() -> str:
    from cxrflow.training.hardware import choose_hardware

    if (hardware := choose_hardware(require_gpu=False)).device == "CPU":
        raise CxrflowError("TensorFlow finds no GPU: check the node's driver, and that the image is cxrflow-train")
    return f"TensorFlow finds {hardware.device}, and would train in {hardware.policy}"


if __name__ == "__main__":
    opt_out()
    found = [asdict(one) | {"detail": one.detail[:DETAIL]} for one in probe(Home.open(), json.loads(sys.argv[2]))]
    Path(sys.argv[1]).write_text(json.dumps(found), "utf-8")
