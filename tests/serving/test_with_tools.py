"""The endpoint under a browser, schemathesis, `bentoml build` and a soak."""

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
from tests.support.commands import BIN, ROOT, until
from tests.support.images import dicom, xray
from tests.support.models import add_version, altered, reordered, set_champion
from tests.support.servers import Server, endpoint, metric, mlflow_server, served

pytestmark = pytest.mark.servers

SICK = xray(900, opacity=True)


def test_the_page_by_keyboard_on_a_phone(remote, mlflow, bundle, page, tmp_path):
    hostile, requested = "<img src=x onerror=alert(1)>", []
    add_version(remote, "page", altered(bundle, tmp_path / "named", classes=[hostile, "clear"]))
    page.on("request", lambda request: requested.append(request.url))
    page.set_viewport_size({"width": 360, "height": 740})
    # Playwright starts to catch choosers without waiting, so a key pressed straight after could open one unseen.
    page.on("filechooser", lambda _: None)

    def choose(name, data):
        with page.expect_file_chooser() as chooser:
            page.keyboard.press("Space")
        chooser.value.set_files({"name": name, "mimeType": "application/octet-stream", "buffer": data})

    with endpoint(tmp_path, "page/1", mlflow.url, CXRFLOW_API_KEYS="key") as server:
        page.goto(server.url)
        page.keyboard.press("Tab")
        page.keyboard.type("key")
        page.keyboard.press("Tab")
        choose("notes.txt", b"words")
        page.get_by_text("not DICOM").wait_for()
        choose(f"{hostile}.dcm", dicom(phantom(900, opacity=True)))
        page.get_by_text("The report is ready").wait_for()
        texts = [page.inner_text(f"#{name}") for name in ("label", "name", "model", "gate")]
        assert texts == [hostile, f"{hostile}.dcm", "page, version 1", "passed"]
        assert [image.evaluate("image => image.naturalWidth") for image in page.locator("img").all()] == [768, 768]
        assert page.evaluate("() => document.documentElement.scrollWidth") <= 360
        page.evaluate("() => { window.print = () => { document.title = 'printed' } }")
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        assert page.title() == "printed"
        page.emulate_media(media="print")
        assert [page.is_visible(f"#{name}") for name in ("drop", "notice", "overlay")] == [False, True, True]
        page.goto(f"{server.url}/docs")
        page.get_by_text("An answer or an error for each image").wait_for()
    assert all(url.startswith((server.url, "data:")) for url in requested)


def test_a_dropped_file_is_examined(service, page):
    page.goto(service.url)
    make = "bytes => { const t = new DataTransfer(); t.items.add(new File([new Uint8Array(bytes)], 'a')); return t }"
    page.dispatch_event("#drop", "drop", {"dataTransfer": page.evaluate_handle(make, list(SICK))})
    page.get_by_text("The report is ready").wait_for()
    assert page.inner_text("#label") == "opacity"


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

    # Nor will they ever get an answer, so check those here.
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
