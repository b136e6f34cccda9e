"""A stand-in for the API of a multi-user Kubeflow Pipelines. It checks each request against KFP's own models."""

import json
import re
import uuid
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, urlsplit

import kfp_server_api
from google.protobuf.json_format import ParseDict
from kfp.pipeline_spec.pipeline_spec_pb2 import PipelineSpec, PlatformSpec

from tests.support.servers import in_thread

TOKEN, NAMESPACE = "a-token", "radiology"
IMAGES = {"CXRFLOW_IMAGE": "registry.example/steps:1", "CXRFLOW_TRAIN_IMAGE": "registry.example/train:1"}
PAGE = 2  # Whatever size is asked for.
_MODELS = {"experiments": "V2beta1Experiment", "runs": "V2beta1Run", "recurringruns": "V2beta1RecurringRun"}
_IDS = {"experiments": "experiment_id", "runs": "run_id", "recurringruns": "recurring_run_id"}
_PLAIN = {"str": str, "bool": bool, "int": int, "object": object, "datetime": str}


class RefusedError(Exception):
    pass


def check(value, kind):
    """Raises unless `value` is JSON for that type of `kfp_server_api`."""
    if kind.startswith("dict("):
        assert isinstance(value, dict)
    elif kind in _PLAIN:
        # Protobuf's JSON takes a number for a 64-bit integer, which the models declare as a string.
        assert isinstance(value, _PLAIN[kind]) or (kind == "str" and type(value) is int), f"{value} is not {kind}"
    elif allowed := getattr(model := getattr(kfp_server_api, kind), "allowable_values", None):
        assert value in allowed, f"{value} is not a {kind}"
    else:
        types = {model.attribute_map[name]: inner for name, inner in model.openapi_types.items()}
        for name, inner in value.items():
            assert name in types, f"{kind} has no field {name}"
            check(inner, types[name])


@dataclass
class Kubeflow:
    url: str = ""
    held: dict[str, list[dict]] = field(default_factory=lambda: {kind: [] for kind in _MODELS})
    failing: str = "never"  # Requests whose method, path and name match this get a 500.
    most_enabled: int = 0
    lost: set[str] = field(default_factory=set)  # Runs whose workflow is gone.

    def add(self, kind, **fields):
        self.held[kind].append({_IDS[kind]: uuid.uuid4().hex, "created_at": datetime.now(UTC).isoformat(), **fields})
        return self.held[kind][-1]

    def answer(self, method, target, headers, body):
        path, query = urlsplit(target).path.removeprefix("/apis/v2beta1/"), dict(parse_qsl(urlsplit(target).query))
        if path == "healthz":
            return {"multi_user": True}
        if headers["authorization"] != f"Bearer {TOKEN}":
            raise RefusedError(401, "User identity is empty in the request header")
        if re.search(self.failing, f"{method} {path} {body.get('display_name')}"):
            raise RefusedError(500, "the database\nis down")
        kind, _, rest = path.partition("/")
        if kind == "experiments" and (query | body).get("namespace") != NAMESPACE:
            raise RefusedError(403, "User is not authorized for this namespace")
        if rest:
            return self._change(method, kind, *rest.split(":"))
        return self._list(kind, query) if method == "GET" else self._create(kind, body)

    def _list(self, kind, query):
        found = self.held[kind]
        if kind != "experiments":
            found = [item for item in found if item["experiment_id"] == query["experiment_id"]]
        for predicate in json.loads(query.get("filter", "{}")).get("predicates", ()):
            found = [item for item in found if item[predicate["key"]] == predicate["stringValue"]]
        start = int(query.get("page_token", 0))
        page = {"recurringRuns" if kind == "recurringruns" else kind: found[start : start + PAGE]} if found else {}
        return page | ({"next_page_token": str(start + PAGE)} if found[start + PAGE :] else {})

    def _create(self, kind, body):
        check(body, _MODELS[kind])
        if kind != "experiments":
            assert body["experiment_id"] in [found["experiment_id"] for found in self.held["experiments"]]
            ParseDict(body["pipeline_spec"]["platform_spec"], PlatformSpec())
            inputs = ParseDict(body["pipeline_spec"]["pipeline_spec"], PipelineSpec()).root.input_definitions.parameters
            required = {name for name in inputs if not inputs[name].is_optional}
            assert required <= body["runtime_config"]["parameters"].keys() <= set(inputs)
        if kind == "recurringruns":
            assert len(body["trigger"]["cron_schedule"]["cron"].split()) == 6
            body |= {"status": f"{body['mode']}D"}
        return self.add(kind, **body, **{"state": "PENDING"} if kind == "runs" else {})

    def _change(self, method, kind, identifier, verb=None):
        (found,) = (item for item in self.held[kind] if item[_IDS[kind]] == identifier)
        if method == "GET":
            return found
        if method == "DELETE":
            self.held[kind].remove(found)
        elif verb == "terminate":  # As in KFP's resource manager: the record first, and then the workflow.
            if found["state"] not in ("PENDING", "RUNNING", "PAUSED"):
                raise RefusedError(400, "Row not found")
            found["state"] = "CANCELING"
            if identifier in self.lost:
                raise RefusedError(500, "error terminating its workflow")
        else:
            found["status"] = {"enable": "ENABLED", "disable": "DISABLED"}[verb]
        return {}

    @property
    def environment(self):
        return IMAGES | {"CXRFLOW_KFP_HOST": self.url, "CXRFLOW_KFP_TOKEN": TOKEN, "CXRFLOW_KFP_NAMESPACE": NAMESPACE}

    def note_overlap(self):
        names = [found["display_name"] for found in self.held["recurringruns"] if found["status"] == "ENABLED"]
        self.most_enabled = max([self.most_enabled, *map(names.count, names)])


@contextmanager
def kubeflow():
    state = Kubeflow()

    class Api(BaseHTTPRequestHandler):
        def do_GET(self):
            body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "{}") or {}
            try:
                status, reply = 200, state.answer(self.command, self.path, self.headers, body)
            except RefusedError as refusal:
                status, reply = refusal.args[0], {"message": refusal.args[1]}
            except Exception as error:
                status, reply = 400, {"message": repr(error)}
            state.note_overlap()
            self.send_response(status)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        do_POST = do_DELETE = do_GET  # noqa: N815

    with in_thread(Api) as state.url:
        yield state
