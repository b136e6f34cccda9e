"""The three CPU images together: MLflow on PostgreSQL and S3, the pipeline as containers, and the endpoint."""

import json
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from pathlib import Path

import httpx
import pytest
import yaml

from cxrflow.data.sources.phantoms import PATIENTS, write_demo
from cxrflow.home import Home
from cxrflow.recipes.loading import load_recipe
from cxrflow.registry.connection import connect
from cxrflow.registry.runs import PIPELINE_RUN, Run
from cxrflow.registry.versions import Reference, require
from tests.support.commands import ROOT, cxrflow, cxrflow_json, shell
from tests.support.containers import PipelineRun, build_images, container_server, image, run_container
from tests.support.deployment import copy_of_infra, make_secrets
from tests.support.images import xray
from tests.support.servers import Server, postgres, webhook

pytestmark = [pytest.mark.servers, pytest.mark.filterwarnings("ignore:.*no effect in the current local runner")]

RECIPE = load_recipe("demo", changes=["guard.steps=0"])
PLANS = "plan-scan", "plan-search"
API = "/api/2.0/mlflow"


@dataclass
class Platform:
    folder: Path
    mlflow: Server
    settings: dict[str, str]
    secrets: dict[str, dict[str, str]]
    told: list[dict]

    def run(self, name, recipe=RECIPE, shards=0):
        return PipelineRun(name).play(
            recipe, self.folder / name, self.settings, self.secrets["pipeline"], shards=shards
        )

    def publish(self, name, patients):
        """From a workspace that no container sees."""
        write_demo(self.folder / name, patients)
        (self.folder / name / "labels.csv").rename(self.folder / name / f"{name}.csv")
        cxrflow(self.folder, "data", "add", name, "--name", "demo")
        return cxrflow_json(self.folder, "data", "publish", **self.settings)["version"]

    def login(self, account):
        return tuple(self.secrets[account][f"MLFLOW_TRACKING_{part}"] for part in ("USERNAME", "PASSWORD"))

    @property
    def admin(self):
        """A workspace that reaches MLflow as its administrator."""
        uri = self.mlflow.url.replace("//", f"//admin:{self.secrets['mlflow']['MLFLOW_AUTH_ADMIN_PASSWORD']}@")
        local = Home.open(self.folder)
        return replace(local, settings=local.settings.model_copy(update={"tracking_uri": uri}))


@pytest.fixture(scope="module")
def images():
    build_images()


@pytest.fixture(scope="module")
def platform(images, object_store, tmp_path_factory):
    folder = tmp_path_factory.mktemp("platform")
    secrets = make_secrets(copy_of_infra(folder))
    store = {"AWS_ENDPOINT_URL": object_store.meta.endpoint_url, "AWS_DEFAULT_REGION": "us-east-1"}
    keys = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test"}
    with postgres(secrets["postgres"]["POSTGRES_PASSWORD"]) as port, webhook() as (url, told):
        secrets["pipeline"] |= keys | {"CXRFLOW_WEBHOOK": url}
        stores = {
            "MLFLOW_BACKEND_STORE_URI": f"postgresql+psycopg2://mlflow@127.0.0.1:{port}/mlflow",
            "MLFLOW_ARTIFACTS_DESTINATION": "s3://xrays/mlflow",
        }
        with container_server("mlflow", folder, "/health", secrets["mlflow"] | stores | store | keys) as mlflow:
            settings = store | {"MLFLOW_TRACKING_URI": mlflow.url, "CXRFLOW_DATA_REMOTE": "s3://xrays/data"}
            yield Platform(folder, mlflow, settings, secrets, told)


@pytest.fixture(scope="module")
def champion(platform):
    """The first run, whose version is then promoted."""
    data_version = platform.publish("first", range(PATIENTS))
    first = platform.run("week-1", shards=2)
    before = "plan-scan scan scan plan-search search search ingest validate preprocess plan-embed train"
    assert first.tasks == f"{before} plan-score score score evaluate register report".split(), first.log
    assert first.succeeded
    assert "(0 decoded, 600 cached)" in first.log
    expected = {"outcome": "registered", "version": 1, "gate": "passed", "data_version": data_version, "run": "week-1"}
    assert platform.told[-1].items() >= expected.items()
    # With the pipeline's account, as a recipe that promotes by itself does.
    cxrflow(platform.folder, "promote", "demo", "1", **platform.settings, **platform.secrets["pipeline"])
    return require(platform.admin, Reference("demo"))


def test_the_images_are_not_root_and_the_endpoint_has_no_training_tools(images):
    for name in "steps", "serving", "mlflow":
        assert shell("podman", "inspect", "--format={{.Config.User}}", image(name)).strip() == "10001:10001"
    listed = run_container(image("serving"), {}, "freeze", options=["--entrypoint=pip"]).stdout.splitlines()
    installed = dict(line.lower().replace("_", "-").split("==") for line in listed if "==" in line)
    assert "openvino" in installed
    assert not installed.keys() & {"tensorflow", "keras", "scikit-learn", "shap", "nncf", "dvc"}
    locked = (ROOT / "requirements.lock").read_text().split()
    assert [name for name, version in installed.items() if f"{name}=={version}" not in locked] == []
    assert int(shell("podman", "inspect", "--format={{.Size}}", image("serving"))) < 1.2e9


def test_mlflow_has_no_default_password(images):
    store = {"MLFLOW_BACKEND_STORE_URI": "sqlite:////tmp/mlflow.db"}
    done = run_container(image("mlflow"), store, "--host", "127.0.0.1")
    assert done.returncode != 0
    assert "error: set MLFLOW_AUTH_ADMIN_PASSWORD" in done.stdout


def test_the_endpoint_answers_with_the_model_that_the_containers_trained(platform, champion):
    secrets = platform.secrets["endpoint"]
    environment = secrets | {"MLFLOW_TRACKING_URI": platform.mlflow.url, "CXRFLOW_MODEL": "demo"}
    with container_server("serving", platform.folder, "/readyz", environment) as server:
        assert server.client.post("/predict", content=xray(900)).status_code == 401
        server.client.headers["authorization"] = f"Bearer {secrets['CXRFLOW_API_KEYS']}"
        for opacity, label in (True, "opacity"), (False, "clear"):
            answer = server.client.post("/predict", files={"image": xray(900, opacity=opacity)}).json()
            assert (answer["label"], answer["model"]) == (label, champion.identity)
        assert server.client.get("/").is_success


def test_mlflow_needs_a_login_and_the_endpoints_can_only_read(platform, champion):
    client, reader = platform.mlflow.client, platform.login("endpoint")
    alias = {"name": "demo", "alias": "champion"}
    for login, status in (None, 401), (("admin", "password1234"), 401), (reader, 200):
        assert client.get(f"{API}/registered-models/alias", params=alias, auth=login).status_code == status
    for path, body in ("registered-models/alias", alias | {"version": "1"}), ("experiments/create", {"name": "new"}):
        assert client.post(f"{API}/{path}", json=body, auth=reader).status_code == 403
        assert client.post(f"{API}/{path}", json=body, auth=platform.login("pipeline")).status_code == 200
    admin = httpx.URL(platform.admin.tracking_uri)
    refusal = client.get("/ajax-api/3.0/mlflow/assistant/config", auth=(admin.username, admin.password))
    assert (refusal.status_code, refusal.json()["detail"]) == (403, "The Assistant is turned off.")


def test_a_scheduled_cycle(platform, champion, object_store):
    idle = platform.run("week-2")
    assert (idle.succeeded, idle.tasks) == (True, [*PLANS, "ingest", "validate", "report"]), idle.log
    assert platform.told[-1]["text"] == "cxrflow demo: nothing has changed since demo/1"

    data_version = platform.publish("second", range(PATIENTS, PATIENTS + 40))
    before = _objects(object_store)
    retrained = platform.run("week-3")
    assert retrained.succeeded, retrained.log
    assert "(60 decoded, 600 cached)" in retrained.log
    second = require(platform.admin, Reference("demo", None, 2))
    assert (second.tags["data_version"], second.tags["compared_with"]) == (data_version, "1")
    assert data_version != champion.tags["data_version"]
    assert "against the champion's" in second.tags["comparison_reason"]
    assert (platform.told[-1]["version"], platform.told[-1]["comparison"]) == (2, second.tags["comparison"])
    assert require(platform.admin, Reference("demo")).number == 1

    roles = yaml.safe_load((ROOT / "infra/eks/s3-access.yaml").read_text())["iam"]["podIdentityAssociations"]
    statements = [statement for role in roles for statement in role["permissionPolicy"]["Statement"]]
    writable = [
        name for statement in statements if "s3:PutObject" in statement["Action"] for name in statement["Resource"]
    ]
    written = {f"arn:aws:s3:::BUCKET/{key}" for key, _ in _objects(object_store) - before}
    assert [key for key in written if not any(fnmatch(key, allowed) for allowed in writable)] == []
    assert any("/data/splits/" in key for key in written)


def test_a_failing_step_fails_the_run_and_leaves_nothing_running(platform, champion):
    # As a train pod that was killed leaves it, and one of a run that is still going on.
    left, other = (Run.start(platform.admin, "demo", {PIPELINE_RUN: name}) for name in ("bad", "other"))
    failed = platform.run("bad", load_recipe("demo", changes=["classes=[opacity, mass]"]))
    assert (failed.succeeded, failed.tasks) == (False, [*PLANS, "ingest", "validate", "validate", "report"]), failed.log
    assert "error: validate: class mass has no images" in failed.log
    assert (platform.told[-1]["outcome"], platform.told[-1]["failed_step"]) == ("failed", "validate")
    assert "mass" not in json.dumps(platform.told[-1])
    with connect(platform.admin) as client:
        statuses = [client.get_run(run).info.status for run in (left.id, other.id, champion.run_id)]
    assert statuses == ["FAILED", "RUNNING", "FINISHED"]


def _objects(client):
    pages = client.get_paginator("list_objects_v2").paginate(Bucket="xrays")
    return {(item["Key"], item["LastModified"]) for page in pages for item in page["Contents"]}
