"""`submit` and `schedule`, through the real `kfp.Client`."""

import json
import socket
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler
from unittest import mock

import pytest

from cxrflow.errors import CxrflowError, UsageError
from cxrflow.pipeline.cluster import open_cluster
from cxrflow.pipeline.cron import to_kfp
from cxrflow.recipes.loading import load_recipe
from cxrflow.settings import Settings
from tests.support.commands import cxrflow, cxrflow_json, free_port
from tests.support.images import recipe
from tests.support.kubeflow import NAMESPACE, TOKEN, check, kubeflow
from tests.support.servers import in_thread

pytestmark = pytest.mark.filterwarnings("ignore:This client only works")

WEEKLY, DAILY = "0 0 2 * * 1", "0 0 2 * * *"


@pytest.fixture
def api(monkeypatch):
    with kubeflow() as state:
        for name, value in state.environment.items():
            monkeypatch.setenv(name, value)
        yield state


@pytest.fixture
def cluster(api):
    with open_cluster(Settings()) as opened:
        yield opened


def crons(api):
    return [(found["trigger"]["cron_schedule"]["cron"], found["status"]) for found in api.held["recurringruns"]]


def test_the_stand_in_refuses_what_kfps_models_lack():
    for body in {"cron": "x"}, {"mode": "ON"}, {"trigger": {"cron_schedule": {"cron": []}}}:
        with pytest.raises(AssertionError):
            check(body, "V2beta1RecurringRun")


def test_submit_starts_a_run_for_each_recipe_and_one_failure_stops_no_other(api, tmp_path):
    api.failing, version = "POST runs cxrflow-covid$", "a" * 32
    arguments = ["submit", "covid", "demo", "--set", "train.epochs=3", "--data-version", version]
    covid, demo = cxrflow_json(tmp_path, *arguments, status=1, CXRFLOW_IMAGE="registry.example/steps:2")
    (run,) = api.held["runs"]
    assert covid["error"].endswith("answered 500 (the database is down)")
    assert (demo["action"], demo["url"]) == ("started", f"{api.url}/#/runs/details/{run['run_id']}")
    sent = load_recipe("demo", changes=["train.epochs=3"]).model_dump_json()
    assert run["runtime_config"]["parameters"] == {"recipe": sent, "data_version": f"{version}.dir"}
    assert run["service_account"] == "cxrflow-pipeline"
    assert "registry.example/steps:2" in json.dumps(run["pipeline_spec"])

    api.failing = "never"
    lines = cxrflow(tmp_path, *arguments).stdout.splitlines()
    assert [line.partition(" (")[0] for line in lines] == ["covid: started", "demo: already running"]
    assert (len(api.held["runs"]), len(api.held["experiments"])) == (2, 1)


def test_a_recipes_text_is_not_taken_for_a_template(api, cluster):
    written = recipe(description=r'{{workflow.uid}} [[Index]] "$(CXRFLOW_HASH_KEY)" \{{$}}')
    cluster.submit(written, "")
    sent = api.held["runs"][0]["runtime_config"]["parameters"]["recipe"]
    assert not [mark for mark in ("{{", "[[Index", "$") if mark in sent]
    assert type(written).model_validate_json(sent) == written


def test_runs_of_a_recipe_do_not_overlap(api, cluster):
    for _ in range(5):  # So that the run in progress is on the last page.
        api.add("runs", experiment_id=cluster.experiment, display_name="cxrflow-test", state="SUCCEEDED")
    cluster.submit(recipe(), "")
    with pytest.raises(CxrflowError, match="in progress"):
        cluster.submit(recipe(train={"epochs": 2}), "")
    api.held["runs"][-1]["state"] = "FAILED"

    scheduled = cluster.schedule(recipe(), WEEKLY)["id"]
    run = api.add("runs", experiment_id=cluster.experiment, recurring_run_id=scheduled, state="RUNNING")
    for attempt in (
        lambda: cluster.submit(recipe(), ""),
        lambda: cluster.schedule(recipe(), DAILY),
        lambda: cluster.unschedule("test"),
    ):
        with pytest.raises(CxrflowError, match=f"in progress .*{run['run_id']}"):
            attempt()
    assert crons(api) == [(WEEKLY, "ENABLED")]
    run["state"] = "SUCCEEDED"
    assert cluster.submit(recipe(), "")["action"] == "started"


def ago(hours):
    return (datetime.now(UTC) - timedelta(hours=hours)).isoformat()


STALE = {"created_at": ago(49)}
HISTORY = [{"state": "RUNNING", "update_time": ago(99)}, {"state": "FAILED", "update_time": ago(98)}]


@pytest.mark.parametrize(
    ("fields", "stuck"),
    [
        ({"created_at": ago(47)}, False),
        (STALE, True),
        (STALE | {"state": "CANCELING"}, True),
        ({"storage_state": "ARCHIVED"}, True),
        ({"created_at": ago(99), "state_history": [*HISTORY, {"state": "RUNNING", "update_time": ago(1)}]}, False),
        ({"created_at": ago(99), "state_history": [*HISTORY, {"state": "RUNNING", "update_time": ago(49)}]}, True),
    ],
)
def test_a_stale_or_archived_run_is_terminated_and_another_starts(api, cluster, fields, stuck):
    other = api.add("runs", experiment_id=cluster.experiment, display_name="cxrflow-other", state="RUNNING", **STALE)
    first = cluster.submit(recipe(), "")
    (run := api.held["runs"][-1]).update(fields)
    again = cluster.submit(recipe(), "")
    expected = ("started", [first["url"]], "CANCELING") if stuck else ("already running", None, "PENDING")
    assert (again["action"], again.get("terminated"), run["state"]) == expected
    assert other["state"] == "RUNNING"


def test_no_run_starts_beside_one_that_could_not_be_terminated(api, cluster):
    cluster.submit(recipe(), "")
    api.held["runs"][0].update(STALE)
    api.failing = ":terminate"
    with pytest.raises(CxrflowError, match="500"), open_cluster(Settings()) as again:
        again.submit(recipe(), "")
    with open_cluster(Settings(run_deadline_hours=50)) as patient:
        assert patient.submit(recipe(), "")["action"] == "already running"
    assert len(api.held["runs"]) == 1


def test_a_schedule_that_waits_for_a_lost_run_is_replaced(api, cluster):
    first = cluster.schedule(recipe(), WEEKLY)["id"]
    run = api.add("runs", experiment_id=cluster.experiment, recurring_run_id=first, state="RUNNING", **STALE)
    api.lost.add(run["run_id"])
    (link,) = cluster.stuck_runs()
    again = cluster.schedule(recipe(), WEEKLY)
    assert (again["action"], again["terminated"], again["id"] != first) == ("updated", [link], True)
    assert (crons(api), cluster.stuck_runs()) == ([(WEEKLY, "ENABLED")], [])
    assert cluster.schedule(recipe(), WEEKLY)["action"] == "unchanged"


@pytest.mark.parametrize("variable", ["CXRFLOW_IMAGE", "CXRFLOW_TRAIN_IMAGE"])
def test_an_image_without_a_registry_is_refused(api, monkeypatch, variable):
    monkeypatch.delenv(variable)
    with open_cluster(Settings()) as cluster:
        for attempt in lambda: cluster.submit(recipe(), ""), lambda: cluster.schedule(recipe(), WEEKLY):
            with pytest.raises(CxrflowError, match=f"^{variable} is cxrflow-.* no registry"):
                attempt()
    assert not api.held["runs"] + api.held["recurringruns"]
    with open_cluster(Settings(image="docker.io/library/cxrflow-steps:1", gpu_pool="none")) as cluster:
        assert cluster.submit(recipe(), "")["action"] == "started"


def test_a_schedule_is_created_kept_updated_listed_and_removed(api, tmp_path, monkeypatch):
    monkeypatch.delenv("CXRFLOW_KFP_HOST")
    monkeypatch.setenv("CXRFLOW_KFP_NAMESPACE", "another")

    def schedule(*arguments):
        return cxrflow_json(tmp_path, "schedule", *arguments, "--host", api.url, "--namespace", NAMESPACE)

    def actions(*arguments):
        return [result["action"] for result in schedule(*arguments)]

    assert actions("covid", "demo", "--cron", "30 2 * * 7") == ["created", "created"]
    first = api.held["recurringruns"][0]
    assert (first["max_concurrency"], first["no_catchup"]) == (1, True)
    assert first["runtime_config"]["parameters"]["data_version"] == ""
    assert actions("covid", "pneumonia", "--cron", "30 2 * * sun") == ["unchanged", "created"]
    assert actions("demo", "--cron", "@daily") == ["updated"]
    listed = [(found["recipe"], found["cron"], found["enabled"]) for found in schedule("--list")]
    assert listed == [("covid", "30 2 * * 0", True), ("demo", "0 0 * * *", True), ("pneumonia", "30 2 * * 0", True)]
    assert actions("demo", "gone", "--remove") == ["removed", "not scheduled"]
    assert crons(api) == [("0 30 2 * * 0", "ENABLED")] * 2
    assert api.most_enabled == 1


def test_a_changed_recipe_or_image_updates_the_schedule(api, cluster):
    cluster.schedule(recipe(), WEEKLY)
    assert cluster.schedule(recipe(train={"epochs": 2}), WEEKLY)["action"] == "updated"
    with open_cluster(Settings(image="registry.example/steps:2")) as upgraded:
        assert upgraded.schedule(recipe(train={"epochs": 2}), WEEKLY)["action"] == "updated"
    assert crons(api) == [(WEEKLY, "ENABLED")]


@pytest.mark.parametrize("failing", ["POST recurringruns cxrflow", "DELETE", ":enable"])
def test_an_update_that_is_cut_short_is_finished_by_repeating_it(api, cluster, failing):
    cluster.schedule(recipe(), WEEKLY)
    api.failing = failing
    with pytest.raises(CxrflowError, match="500"), open_cluster(Settings()) as again:
        again.schedule(recipe(), DAILY)
    assert crons(api)
    api.failing = "never"
    assert cluster.schedule(recipe(), DAILY)["action"] == "updated"
    assert (crons(api), api.most_enabled) == ([(DAILY, "ENABLED")], 1)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"kfp_token": "wrong-secret"}, r"401 \(User identity is empty.*check CXRFLOW_KFP_TOKEN"),
        ({"kfp_token": "two\nsecret lines"}, "the token alone"),
        ({"kfp_namespace": "another"}, "403 .*--namespace"),
        ({"kfp_namespace": None}, "403 .*--namespace"),
        ({"kfp_host": f"http://127.0.0.1:{free_port()}"}, "does not answer"),
        ({"kfp_host": None}, "give --host"),
        ({"kfp_host": "http://me:secret@127.0.0.1"}, "give --host"),
    ],
)
def test_trouble_gets_one_line_without_the_token(api, changes, cause):
    with pytest.raises(CxrflowError, match=cause) as caught, open_cluster(Settings(**changes)):
        pass
    assert not [word for word in ("\n", "secret", TOKEN) if word in str(caught.value)]


@pytest.mark.parametrize(
    ("status", "namespace", "cause"), [(200, NAMESPACE, "login page"), (401, None, "health check")]
)
def test_a_login_page_is_not_taken_for_the_api(status, namespace, cause, monkeypatch):
    monkeypatch.setattr("kfp.client.client.time", mock.Mock())  # It waits between health checks.

    class Login(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(b"<html>Sign in</html>")

        do_POST = do_GET  # noqa: N815

    with (
        in_thread(Login) as url,
        pytest.raises(CxrflowError, match=cause),
        open_cluster(Settings(kfp_host=url, kfp_namespace=namespace)),
    ):
        pass


def test_a_server_that_never_answers_is_given_up_on(monkeypatch):
    monkeypatch.setattr("cxrflow.pipeline.connection.TIMEOUT_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        settings = Settings(kfp_host=f"http://127.0.0.1:{silent.getsockname()[1]}", kfp_namespace=NAMESPACE)
        with pytest.raises(CxrflowError, match=r"does not answer.*timed out"), open_cluster(settings):
            pass


@pytest.mark.parametrize(
    ("cron", "expected"),
    [
        ("0 2 * * 1", "0 0 2 * * 1"),
        (" */15 8-18/2 1,15 JAN-jun * ", "0 */15 8-18/2 1,15 jan-jun *"),
        ("0 2 * * 7", "0 0 2 * * 0"),
        ("0 2 * * 5-7", "0 0 2 * * 0,5,6"),
        ("0 2 * * Fri-Sun", "0 0 2 * * 0,5,6"),
        ("0 2 * * */2", "0 0 2 * * */2"),
        ("0 2 29 2 *", "0 0 2 29 2 *"),
        ("0 2 30 2 mon", "0 0 2 30 2 1"),
        ("@weekly", "0 0 0 * * 0"),
    ],
)
def test_cron_gains_its_seconds(cron, expected):
    assert to_kfp(cron) == expected


@pytest.mark.parametrize(
    "cron",
    [
        *("", "0 2 * *", "0 0 2 * * 1", "@reboot", "60 * * * *", "0 24 * * *", "0 2 0 * *", "0 2 * 13 *", "0 2 * * 8"),
        *("0 2 * * day", "*/0 * * * *", "5/10 * * * *", "0 5-2 * * *", "0 2 * * 1,", "0 2 * * *,1", "0 2 30 2 *"),
    ],
)
def test_a_cron_that_would_mislead_is_refused(cron):
    with pytest.raises(UsageError, match="--cron"):
        to_kfp(cron)
