"""The accounts of a shared MLflow. Their passwords come from the environment, and none has a default."""

import configparser
import os
from pathlib import Path
from typing import Any

from cxrflow.errors import CxrflowError

READ_ONLY = "serving"
_PASSWORDS = {
    "admin": "MLFLOW_AUTH_ADMIN_PASSWORD",
    "pipeline": "CXRFLOW_PIPELINE_PASSWORD",
    READ_ONLY: "CXRFLOW_SERVING_PASSWORD",
}
_SHORTEST = 16


def write_configuration(path: Path) -> None:
    """MLflow takes these from a file alone. Accounts lie in the registry's database, so one backup holds both."""
    for variable in *_PASSWORDS.values(), "MLFLOW_FLASK_SERVER_SECRET_KEY":
        if len(os.environ.get(variable, "")) < _SHORTEST:
            raise CxrflowError(f"set {variable} to {_SHORTEST} characters or more: infra/secrets.sh makes them all")
    if not (database := os.environ.get("MLFLOW_BACKEND_STORE_URI")):
        raise CxrflowError("set MLFLOW_BACKEND_STORE_URI to the registry's database")
    configuration = configparser.ConfigParser()
    configuration["mlflow"] = {
        "database_uri": database.replace("%", "%%"),
        "admin_username": "admin",
        "default_permission": "READ",
        # Every endpoint worker asks once a second, and checking a password is slow by design.
        "auth_cache_ttl_seconds": "60",
    }
    with path.open("w") as file:
        configuration.write(file)


def set_up_accounts(store: Any) -> None:
    """At every start, so that changing a Secret changes the password."""
    for name, variable in _PASSWORDS.items():
        if store.has_user(name):
            store.update_user(name, os.environ[variable])
        else:
            store.create_user(name, os.environ[variable])
    # Whoever made the experiment or the model first. Taking `challenger` away counts as managing.
    store.grant_user_permission("pipeline", "experiment", "*", "EDIT")
    store.grant_user_permission("pipeline", "registered_model", "*", "MANAGE")
