"""Reaching MLflow, embedded or on a server."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from cxrflow.errors import CxrflowError, first_line
from cxrflow.home import Home, sqlite_uri
from cxrflow.registry.embedded import prepare_database

EXPERIMENT = "cxrflow"


def without_password(text: str) -> str:
    return re.sub(r"//[^/@\s]*@", "//", text)


@contextmanager
def connect(home: Home) -> Iterator[MlflowClient]:
    uri = home.tracking_uri
    try:
        if _is_embedded(home):
            prepare_database(home)
        yield MlflowClient(uri, uri)
    except MlflowException as error:
        cause = (
            "it does not answer"
            if re.search("Max retries exceeded|Connection aborted", str(error))
            else first_line(error)
        )
        raise CxrflowError(without_password(f"MLflow at {uri}: {cause}")) from error


def _is_embedded(home: Home) -> bool:
    return home.tracking_uri == sqlite_uri(home.database)


def upsert(write: Callable[..., object], *arguments: str) -> None:
    """Of two writers that make the same tag or alias at once, MLflow fails the second. Its next try is an update."""
    try:
        write(*arguments)
    except MlflowException:
        write(*arguments)


def is_absent(error: MlflowException) -> bool:
    """MLflow reports a missing alias as an invalid parameter."""
    return error.error_code in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE")


def experiment_id(client: MlflowClient, home: Home, name: str = EXPERIMENT) -> str:
    if not client.get_experiment_by_name(name):
        location = home.artifacts.as_uri() if _is_embedded(home) else None
        try:
            # The tag makes the UI open on training runs, not on its view for language models.
            client.create_experiment(name, location, {"mlflow.experimentKind": "custom_model_development"})
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
    return str(client.get_experiment_by_name(name).experiment_id)
