"""Reaching Kubeflow Pipelines."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

import kfp
from kfp_server_api import ApiClient, ApiException
from urllib3.exceptions import HTTPError

from cxrflow.errors import CxrflowError, UsageError, first_line
from cxrflow.settings import Settings

TIMEOUT_SECONDS = 30.0
_ADVICE = "check CXRFLOW_KFP_TOKEN and --namespace"


@contextmanager
def connect(settings: Settings) -> Iterator[Any]:
    """A `kfp.Client`. Without a host it would use whichever cluster the user's kubeconfig names."""
    host = settings.kfp_host or ""
    if not re.fullmatch(r"https?://[^\s@]+", host):
        raise UsageError("give --host or CXRFLOW_KFP_HOST the URL of Kubeflow Pipelines, such as http://127.0.0.1:8888")
    token = settings.kfp_token.get_secret_value().strip() if settings.kfp_token else None
    if token and not re.fullmatch(r"[!-~]+", token):
        raise CxrflowError("CXRFLOW_KFP_TOKEN must hold the token alone, with no spaces or line breaks")
    send = ApiClient.request

    def with_timeout(*arguments: Any, **options: Any) -> Any:
        """`kfp.Client` has no such setting, and would wait for ever."""
        return send(*arguments, **options | {"_request_timeout": (TIMEOUT_SECONDS, TIMEOUT_SECONDS)})

    with explained(settings), mock.patch.object(ApiClient, "request", with_timeout):
        yield kfp.Client(host, existing_token=token, namespace=settings.kfp_namespace or "")


@contextmanager
def explained(settings: Settings) -> Iterator[None]:
    host = settings.kfp_host
    try:
        yield
    except ApiException as error:
        advice = f": {_ADVICE}" if error.status in (401, 403) else ""
        raise CxrflowError(f"Kubeflow at {host} answered {error.status} ({cause_of(error)}){advice}") from error
    except HTTPError as error:
        cause = first_line(getattr(error, "reason", None) or error)
        raise CxrflowError(f"Kubeflow at {host} does not answer ({cause})") from error
    except TimeoutError as error:
        raise CxrflowError(f"Kubeflow at {host} fails its health check: check the URL, and {_ADVICE}") from error


def every(listing: Callable[..., Any], kind: str, experiment: str) -> Iterator[Any]:
    """The `kind` of every page."""
    token = ""
    while True:
        page = listing(experiment_id=experiment, page_size=100, page_token=token)
        yield from getattr(page, kind) or ()
        if not (token := page.next_page_token):
            return


def cause_of(error: Any) -> str:
    """The message in a refusal by Kubeflow or Kubernetes."""
    try:
        return " ".join(json.loads(error.body)["message"].split())[:300]
    except (ValueError, TypeError, KeyError):  # A gateway in front answers in HTML.
        return str(error.reason)
