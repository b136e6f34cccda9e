"""Reaching MLflow, embedded or on a server."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from cxrflow.errors import CxrflowError, first_line
from cxrflow.workspace import Workspace

EXPERIMENT = "cxrflow"


def without_password(text: str) -> str:
    return re.sub(r"//[^/@\s]*@", "//", text)


@contextmanager
def connect(workspace: Workspace) -> Iterator[MlflowClient]:
    uri = workspace.tracking_uri
    try:
        yield MlflowClient(uri, uri)
    except MlflowException as error:
        cause = (
            "it does not answer"
            if re.search("Max retries exceeded|Connection aborted", str(error))
            else first_line(error)
        )
        raise CxrflowError(without_password(f"MLflow at {uri}: {cause}")) from error


def is_absent(error: MlflowException) -> bool:
    """MLflow reports a missing alias as an invalid parameter."""
    return error.error_code in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE")


def experiment_id(client: MlflowClient, workspace: Workspace) -> str:
    if not client.get_experiment_by_name(EXPERIMENT):
        embedded = workspace.settings.tracking_uri is None
        location = (workspace.state / "artifacts").as_uri() if embedded else None
        try:
            # The tag makes the UI open on training runs, not on its view for language models.
            client.create_experiment(EXPERIMENT, location, {"mlflow.experimentKind": "custom_model_development"})
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
    return str(client.get_experiment_by_name(EXPERIMENT).experiment_id)
