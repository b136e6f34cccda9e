"""The Kubernetes API that kubectl would use, as plain JSON."""

import os
from dataclasses import dataclass
from typing import Any

import yaml
from kubernetes import client, config  # type: ignore[import-untyped]
from urllib3.exceptions import HTTPError

from cxrflow.errors import CxrflowError, first_line
from cxrflow.pipeline.check.findings import UnknownError
from cxrflow.pipeline.connection import TIMEOUT_SECONDS, cause_of

Object = dict[str, Any]
_GROUPS = {"deployments": "apps", "statefulsets": "apps", "localsubjectaccessreviews": "authorization.k8s.io"}


class RefusedError(UnknownError):
    def __init__(self, status: int, cause: str) -> None:
        super().__init__(f"Kubernetes answered {status} ({cause})")
        self.status = status


@dataclass(frozen=True)
class Namespace:
    api: Any
    name: str

    @classmethod
    def open(cls, name: str, context: str | None) -> "Namespace":
        try:
            return cls(config.new_client_from_config(os.environ.get("KUBECONFIG") or None, context, False), name)
        except (config.ConfigException, yaml.YAMLError) as error:
            raise CxrflowError(f"kubectl's configuration names no cluster to check: {first_line(error)}") from error

    def other(self, name: str) -> "Namespace":
        return Namespace(self.api, name)

    def find(self, kind: str, name: str) -> Object | None:
        try:
            return self.call("GET", kind, name)
        except RefusedError as error:
            if error.status == 404:
                return None
            raise

    def data(self, kind: str, name: str) -> dict[str, str] | None:
        """Of a ConfigMap or a Secret, if there is one."""
        found = self.find(kind, name)
        return None if found is None else found.get("data", {})

    def call(self, method: str, kind: str, name: str = "", body: Object | None = None) -> Object:
        root = f"/apis/{_GROUPS[kind]}/v1" if kind in _GROUPS else "/api/v1"
        try:
            answer: Object = self.api.call_api(
                f"{root}/namespaces/{{namespace}}/{kind}" + ("/{name}" if name else ""),
                method,
                {"namespace": self.name, "name": name},
                body=body,
                response_type="object",
                auth_settings=["BearerToken"],
                _return_http_data_only=True,
                _request_timeout=(TIMEOUT_SECONDS, TIMEOUT_SECONDS),
            )
        except client.ApiException as error:
            raise RefusedError(error.status, cause_of(error)) from error
        except HTTPError as error:
            cause = first_line(getattr(error, "reason", None) or error)
            raise UnknownError(f"Kubernetes at {self.api.configuration.host} does not answer ({cause})") from error
        return answer

    def allows(self, user: str, verb: str, resource: str, name: str = "") -> bool:
        """`resource` is as for `kubectl auth can-i`, and `user` is a service account, as NAMESPACE:NAME."""
        kind, _, group = resource.partition(".")
        asked = {"namespace": self.name, "verb": verb, "group": group, "resource": kind, "name": name}
        groups = ["system:authenticated", "system:serviceaccounts", f"system:serviceaccounts:{user.partition(':')[0]}"]
        review = {"spec": {"user": f"system:serviceaccount:{user}", "groups": groups, "resourceAttributes": asked}}
        return bool(self.call("POST", "localsubjectaccessreviews", body=review)["status"]["allowed"])


def condition(pod: Object, kind: str) -> Object:
    return next((found for found in pod["status"].get("conditions", ()) if found["type"] == kind), {})
