"""The endpoint under MLflow's UI, schemathesis, `bentoml build` and a soak."""

import itertools
import os
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import psutil
import pytest

from cxrflow.imaging.phantom import phantom
from cxrflow.serving.refusals import STATUS
from tests.support.commands import BIN, ROOT, until
from tests.support.images import dicom, xray
from tests.support.models import add_version, reordered, set_champion
from tests.support.servers import Server, endpoint, metric, mlflow_server, served

pytestmark = pytest.mark.servers

SICK = xray(900, opacity=True)


def test_promoting_in_the_mlflow_ui_changes_the_answer(remote, mlflow, bundle, page, tmp_path):
    set_champion(remote, "ui", add_version(remote, "ui", bundle).number)
    add_version(remote, "ui", bundle)
    with endpoint(tmp_path, "ui", mlflow.url) as server:
        page.goto(f"{mlflow.url}/#/models/ui/versions/2")
        page.get_by_title("Add aliases").click()
        dialog = page.get_by_role("dialog").filter(has_text="alias")
        dialog.get_by_role("combobox").fill("champion")
        page.keyboard.press("Enter")
        dialog.get_by_role("button", name="Save aliases").click()
        until(lambda: server.client.post("/predict", content=SICK).json()["model"]["version"] == 2)


def test_the_openapi_description_holds(service, tmp_path):
    import jsonschema_rs

    # Random bytes are valid under the description, and are rightly refused as not an image.
    options = ["--checks", "all", "--exclude-checks", "positive_data_acceptance", "--max-examples", "40", "--seed", "1"]
    (tmp_path / "schemathesis.toml").write_text("[checks.negative_data_rejection]\nexpected-statuses = ['4xx']\n")
    command = [BIN / "schemathesis", "run", f"{service.url}/openapi.json", *options]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout

    for route in service.client.get("/openapi.json").json()["paths"].values():
        for status, response in next(iter(route.values()))["responses"].items():
            examples = response["content"].get("application/json", {}).get("examples", {}).values()
            assert {STATUS[example["value"]["error"]["code"]] for example in examples} == {int(status)} - {200}

    # Random bytes never get an answer, so check those here.
    description = service.client.get("/openapi.json").json()
    for route in "/predict", "/predict/batch", "/explain":
        schema = description["paths"][route]["post"]["responses"]["200"]["content"]["application/json"]["schema"]
        answer = service.client.post(route, files={"image": SICK}).raise_for_status().json()
        jsonschema_rs.validate({**schema, "components": description["components"]}, answer)


def test_a_built_bento_serves(service, mlflow, tmp_path):
    settings = {"BENTOML_HOME": str(tmp_path / "bentoml"), "CXRFLOW_HOME": str(tmp_path)}
    build = [BIN / "bentoml", "build", "-f", ROOT / "serving/bentofile.yaml", "src"]
    subprocess.run(build, cwd=ROOT, env=os.environ | settings, check=True)
    assert list(tmp_path.glob("bentoml/bentos/cxrflow/*/src/cxrflow/templates/upload.html"))
    command = [BIN / "bentoml", "serve", "cxrflow:latest", "--host", "127.0.0.1", "--port", "{port}"]
    with Server(
        command, tmp_path, "/readyz", CXRFLOW_MODEL="steady", MLFLOW_TRACKING_URI=mlflow.url, **settings
    ) as bento:
        assert bento.client.post("/predict", content=SICK).json()["label"] == "opacity"


def test_soak(workspace, bundle, tmp_path):
    """10,000 requests, a tenth of them bad, 20 swaps in two workers, and MLflow killed and restarted midway."""
    bad = itertools.cycle([b"words", SICK[:500], b"", dicom(phantom(1), Modality="CT")])
    memory, waits = [], []

    def request(number):
        if number % 10 == 0:
            assert server.client.post("/predict", content=next(bad)).is_client_error
        else:
            assert server.client.post("/predict", content=SICK).raise_for_status().json()["label"] == "opacity"

    with mlflow_server(tmp_path) as registry:
        remote = replace(workspace, settings=workspace.settings.model_copy(update={"tracking_uri": registry.url}))
        set_champion(remote, "m", add_version(remote, "m", bundle).number)
        add_version(remote, "m", reordered(bundle, tmp_path / "reordered"))
        with endpoint(tmp_path, "m", registry.url, CXRFLOW_WORKERS="2") as server, ThreadPoolExecutor(4) as pool:
            until(lambda: server.log.read_text().count('"event": "serving"') == 2)
            for swap in range(1, 21):
                load = pool.map(request, range(500))
                if swap == 10:
                    registry.__exit__()
                    until(lambda: not served(server)["registry_reachable"])
                    registry.__enter__()
                set_champion(remote, "m", 1 + swap % 2)
                began = time.monotonic()
                until(lambda swap=swap: metric(server, "cxrflow_swaps_total") == 2 * swap)
                waits.append(time.monotonic() - began)
                list(load)
                workers = psutil.Process(server.process.pid).children(recursive=True)
                memory.append(sum(worker.memory_info().rss for worker in workers) / 2**20)
            assert metric(server, 'cxrflow_requests_total{route="/predict",status="200"}') == 9000
    print(f"memory, MiB: {[round(value) for value in memory]}; longest swap: {max(waits):.1f} s")
    assert statistics.median(memory[-5:]) < 1.03 * statistics.median(memory[5:10])
