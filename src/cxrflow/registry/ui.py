"""The MLflow UI on a workspace's own registry."""

import os
import sys

from cxrflow.registry.connection import connect, experiment_id
from cxrflow.workspace import Workspace


def landing_page(workspace: Workspace) -> str:
    with connect(workspace) as client:
        return f"#/experiments/{experiment_id(client, workspace)}/runs?workflowType=machine_learning"


def ui_command(workspace: Workspace, host: str, port: int) -> tuple[list[str], dict[str, str]]:
    """The command line and its environment. MLflow's defaults would take 2.6 GB."""
    command = [sys.executable, "-P", "-m", "mlflow", "server", "--app-name", "cxrflow", "--workers", "1"]
    command += ["--host", host, "--port", str(port), "--artifacts-destination", str(workspace.state / "artifacts")]
    return (
        command,
        {
            **os.environ,
            "MLFLOW_BACKEND_STORE_URI": workspace.tracking_uri,  # It may hold a password, so not on the command line.
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        },
    )
