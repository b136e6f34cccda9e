import base64
import csv
import json
import shutil
import socket
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import ANY

import pytest

from cxrflow.imaging.decode import decode
from cxrflow.imaging.phantom import phantom
from cxrflow.imaging.statistics import SHIFTED
from cxrflow.serving.drift import WINDOW
from tests.support.commands import ROOT, need, until
from tests.support.costly import COSTLY
from tests.support.images import dicom, encoded, write, xray
from tests.support.servers import metric, served

SICK = xray(900, opacity=True)


def code(response):
    return response.status_code, response.json()["error"]["code"]


def test_an_answer_equals_what_evaluation_recorded(service, demo):
    rows = list(csv.DictReader((demo.workspace.state / "reports/demo/1/predictions.csv").read_text().splitlines()))
    for row in rows[:5]:
        data = (demo.workspace.data / row["file"]).read_bytes()
        expected = {name: float(row[f"p({name})"]) for name in ("opacity", "clear")}
        for body in {"content": data}, {"files": {"image": data}}, {"content": dicom(decode(data).pixels)}:
            assert service.client.post("/predict", **body).json() == {
                "id": ANY,
                "label": row["answer"],
                "probabilities": pytest.approx(expected, abs=served(service)["tolerance"]),
                "thresholds": served(service)["thresholds"],
                "uncertain": row["uncertain"] == "True",
                "model": {"name": "steady", "version": 1, "gate": "passed"},
            }


@pytest.mark.parametrize(
    ("request_", "expected"),
    [
        ({}, (400, "malformed")),
        ({"content": SICK[:500]}, (400, "malformed")),
        ({"files": {"other": SICK}}, (400, "malformed")),
        ({"files": [("image", SICK)] * 2}, (400, "malformed")),
        ({"content": b"x", "headers": {"Content-Type": "multipart/form-data"}}, (400, "malformed")),
        ({"content": b"xyz", "headers": {"Content-Type": "multipart/form-data; boundary=b"}}, (400, "malformed")),
        ({"content": b"words"}, (415, "not_an_image")),
        ({"content": dicom(phantom(1), Rows=60_000, Columns=60_000)}, (413, "too_large")),
        ({"content": encoded(255 - phantom(900))}, (422, "not_a_chest_xray")),
        ({"content": dicom(phantom(900), Modality="CT")}, (422, "not_a_chest_xray")),
    ],
    ids=range(10),
)
def test_refusals(service, request_, expected):
    assert code(service.client.post("/predict", **request_)) == expected


def test_a_url_in_place_of_an_image_is_never_fetched(service):
    with socket.create_server(("127.0.0.1", 0)) as bait:
        url = f"http://127.0.0.1:{bait.getsockname()[1]}/x.png"
        bodies = {"files": {"image": (None, url)}}, {"json": {"image": url}}, {"data": {"image": url}}, {"content": url}
        for path in "/predict", "/predict/", "//predict", "/predict/batch", "/explain":
            assert all(service.client.post(service.url + path, **body).is_client_error for body in bodies)
        bait.setblocking(False)
        with pytest.raises(BlockingIOError):
            bait.accept()


@pytest.mark.parametrize("chunked", [False, True])
def test_too_large_a_body_is_refused_before_its_end(service, chunked):
    with socket.create_connection(("127.0.0.1", service.port), timeout=30) as connection:
        length = "Transfer-Encoding: chunked" if chunked else f"Content-Length: {2**40}"
        connection.sendall(f"POST /predict HTTP/1.1\r\nHost: x\r\n{length}\r\n\r\n".encode())
        for _ in range(65 * chunked):
            connection.sendall(b"100000\r\n" + bytes(2**20) + b"\r\n")
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_one_bad_image_never_fails_another(service):
    images = [SICK, b"words", xray(901), SICK[:500]] * 8
    expected = ["opacity", "not_an_image", "clear", "malformed"] * 8

    def gist(answer):
        return answer.get("label") or answer["error"]["code"]

    fields = [("image", image) for image in images]
    assert list(map(gist, service.client.post("/predict/batch", files=fields).json())) == expected
    assert code(service.client.post("/predict/batch", files=fields + fields[:1])) == (413, "too_large")
    with ThreadPoolExecutor(8) as pool:
        assert (
            list(pool.map(lambda image: gist(service.client.post("/predict", content=image).json()), images))
            == expected
        )


def test_costly_files_are_refused_and_the_image_among_them_is_answered(service):
    images = [*[COSTLY["WebP"]()] * 6, *[COSTLY["JPEG scans"]()] * 3, COSTLY["JPEG 2000 components"]()]
    images.append(encoded(decode(SICK).pixels, "TIFF"))
    *refused, answer = service.client.post("/predict/batch", files=[("image", image) for image in images]).json()
    assert all("error" in refusal for refusal in refused)
    assert answer["label"] == "opacity"


def test_explanations_are_shed_and_do_not_starve_predictions(service):
    with ThreadPoolExecutor(8) as pool:
        pending = [pool.submit(service.client.post, "/explain", content=SICK) for _ in range(8)]
        until(lambda: any(job.done() for job in pending))
        assert service.client.post("/predict", content=SICK).status_code == 200
        assert not all(job.done() for job in pending)
    replies = {job.result().status_code: job.result() for job in pending}
    assert (code(replies[503]), replies[503].headers["Retry-After"]) == ((503, "overloaded"), "1")
    overlay = base64.b64decode(replies[200].json()["overlay"].split(",")[1])
    assert (replies[200].json()["explains"], decode(overlay).width) == ("opacity", 768)


def test_overload_is_shed_and_the_endpoint_recovers(service):
    # Quick to send and slow to decode.
    fields = [("image", encoded(phantom(900).repeat(16, axis=0).repeat(16, axis=1)))] * 32
    with ThreadPoolExecutor(8) as pool:
        statuses = Counter(
            pool.map(lambda _: service.client.post("/predict/batch", files=fields).status_code, range(8))
        )
    assert set(statuses) == {200, 503}
    assert service.client.post("/predict/batch", files=fields).status_code == 200


def test_logs_and_metrics_count_a_request_and_keep_nothing_of_its_upload(service):
    series = 'cxrflow_answers_total{label="opacity",model="steady",version="1"}'
    before = metric(service, series)
    upload = ("SECRETFILE.dcm", dicom(phantom(900, opacity=True), PatientID="SECRETID"))
    reply = service.client.post("/predict", files={"image": upload}, headers={"X-Request-ID": "trace-7"})
    service.client.post("/predict", content=b"SECRETWORDS")
    assert code(service.client.get("/SECRETPATH")) == (404, "not_found")
    assert reply.headers["X-Request-ID"] == "trace-7"
    assert metric(service, series) == before + 1
    assert metric(service, 'cxrflow_refusals_total{reason="not_an_image"}') >= 1
    assert metric(service, 'cxrflow_request_seconds_count{route="/predict"}') >= 2
    (line,) = [line for line in service.log.read_text().splitlines() if "trace-7" in line]
    assert json.loads(line).items() >= {"route": "/predict", "status": 200}.items()
    assert "SECRET" not in service.client.get("/metrics").text
    assert not [path for path in service.folder.rglob("*") if path.is_file() and b"SECRET" in path.read_bytes()]


def test_drift_is_quiet_on_unseen_patients_and_fires_on_another_scanner(service):
    def send(style):
        images = [("image", encoded(style(phantom(n, opacity=n % 2 == 0)))) for n in range(2000, 2000 + WINDOW + 20)]
        for start in range(0, len(images), 32):
            service.client.post("/predict/batch", files=images[start : start + 32])
        return served(service)["drift"]

    assert max(send(lambda pixels: pixels).values()) < SHIFTED
    assert send(lambda pixels: (pixels * 0.8).astype("u1"))["brightness"] > SHIFTED
    until(lambda: metric(service, 'cxrflow_drift{statistic="brightness"}') > SHIFTED)


def test_the_documented_clients(service, tmp_path):
    image = write(tmp_path, {"a.png": SICK}) / "a.png"
    printed = subprocess.check_output([sys.executable, ROOT / "serving/client.py", service.url, image], text=True)
    assert printed.count("'label': 'opacity'") == 2
    need(shutil.which("curl"), "curl is not on PATH")
    for option in ["-F", f"image=@{image}"], ["--data-binary", f"@{image}"]:
        assert (
            json.loads(subprocess.check_output(["curl", "-s", *option, f"{service.url}/predict"]))["label"] == "opacity"
        )
