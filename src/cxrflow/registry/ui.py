"""The MLflow UI on a workspace's own registry."""

import os
import sys

from cxrflow.home import Home

REGISTRY_PAGE = "#/models"


def ui_command(home: Home, host: str, port: int) -> tuple[list[str], dict[str, str]]:
    """The command line and its environment. MLflow's defaults would take 2.6 GB."""
    command = [sys.executable, "-P", "-m", "mlflow", "server", "--app-name", "cxrflow", "--workers", "1"]
    command += ["--host", host, "--port", str(port), "--artifacts-destination", str(home.artifacts)]
    return (
        command,
        {
            **os.environ,
            "MLFLOW_BACKEND_STORE_URI": home.tracking_uri,  # It may hold a password, so not on the command line.
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        },
    )
