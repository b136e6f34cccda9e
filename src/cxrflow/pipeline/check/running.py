"""The checks, in their order."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cxrflow.errors import CxrflowError
from cxrflow.pipeline.check import objects
from cxrflow.pipeline.check.findings import Finding, UnknownError, attempt, refuse
from cxrflow.pipeline.check.kube import Namespace
from cxrflow.pipeline.check.pods import pods_of, try_pods
from cxrflow.pipeline.cluster import open_cluster, require_registry
from cxrflow.pipeline.graph import build_pipeline, compile_to
from cxrflow.settings import Settings


def check_cluster(settings: Settings, context: str | None, seconds: float) -> Iterator[Finding]:
    """Each finding as soon as it is made. `context` is kubectl's, and `seconds` is the wait for the trial pods."""
    yield attempt("kubeflow", lambda: _kubeflow(settings))
    try:
        runs = Namespace.open(settings.kfp_namespace or objects.KUBEFLOW, context)
        runs.find("serviceaccounts", account := settings.kfp_service_account)
    except CxrflowError as error:
        yield Finding("kubernetes", "unknown", f"{error}, so nothing more was checked")
        return
    yield Finding("kubernetes", "ok", f"checking the namespace {runs.name} at {runs.api.configuration.host}")
    with tempfile.TemporaryDirectory() as scratch:
        pods = pods_of(compile_to(build_pipeline(settings), Path(scratch, "cxrflow.yaml")), account)

    needed = [
        attempt("settings", lambda: objects.check_keys(runs, "configmaps", pods)),
        attempt("secrets", lambda: objects.check_keys(runs, "secrets", pods)),
        attempt("images", lambda: _named(settings)),
    ]
    yield from needed
    yield attempt("secrets", lambda: objects.check_servers(runs))
    yield attempt("account", lambda: objects.check_account(runs, account))
    yield attempt("account", lambda: objects.check_admission(runs, account))
    if any(finding.status == "missing" for finding in needed):
        yield Finding("pods", "unknown", "no trial pod can start yet, so nodes, pool, store and MLflow were not tried")
        return

    asked: dict[str, Any] = {}
    try:
        asked["database"] = objects.database_address(runs)
    except UnknownError as error:
        yield Finding("network", "unknown", str(error))
    try:
        if not (store := objects.artifact_store(runs)).secret and store.root.startswith(("s3://", "minio://")):
            asked["artifacts"] = store.root, store.endpoint
    except CxrflowError as error:
        yield Finding("artifacts", "unknown", str(error))
    try:
        yield from try_pods(runs, pods, asked, seconds)
    except UnknownError as error:
        yield Finding("pods", "unknown", f"the trial pods could not be run: {error}")


def _kubeflow(settings: Settings) -> str:
    with open_cluster(settings) as cluster:
        advice = "holds up its schedule: repeat that `cxrflow schedule` command"
        refuse([f"{run} is archived or past its deadline, and {advice}" for run in cluster.stuck_runs()])
    return f"Kubeflow Pipelines answers at {settings.kfp_host}, and no schedule is held up"


def _named(settings: Settings) -> str:
    require_registry(settings)
    return "each image's name has a registry"
