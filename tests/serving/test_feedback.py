"""From an answer, through its label, to what `monitor` says of it."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from cxrflow.home import Home
from cxrflow.imaging.decode import decode
from cxrflow.imaging.phantom import phantom
from cxrflow.imaging.transforms import resize
from cxrflow.inference.bundle import GUARD, Bundle
from cxrflow.inference.predictor import Predictor
from cxrflow.monitoring.ids import AnswerId
from cxrflow.monitoring.parts import today
from cxrflow.monitoring.record import Record
from cxrflow.registry.connection import connect
from cxrflow.serving.feedback import _classes
from cxrflow.serving.refusals import RequestError
from tests.support.commands import cxrflow, until
from tests.support.images import dicom, xray
from tests.support.models import add_version, altered, set_champion
from tests.support.servers import endpoint, metric, served

SICK = xray(900, opacity=True)


def test_answers_refusals_and_labels_are_recorded_without_an_identifier(service):
    home, tags = Home.open(service.folder), {"PatientID": "SECRET1", "AccessionNumber": "SECRET2", "PatientAge": "097Y"}
    upload = dicom(phantom(900, opacity=True), InstitutionName="SECRET3", StudyInstanceUID="1.2.31415926", **tags)
    first, second = (service.client.post(route, content=upload).json() for route in ("/predict", "/explain"))
    repeated = (service.client.post(f"/explain?id={first['id']}", content=data).json() for data in (upload, SICK))
    assert [answer["id"] == first["id"] for answer in repeated] == [True, False]
    service.client.post("/predict/batch", files=[("image", dicom(phantom(900), Modality="CT", **tags))])
    reply = service.client.post("/feedback", json={"id": first["id"], "label": " Clear"})
    assert reply.json() == {"id": first["id"], "label": "clear"}
    record = Record.open(home, "steady")
    assert [row["present"] for row in record.labels.read()[0].to_pylist() if row["id"] == first["id"]] == [["clear"]]

    def theirs():
        rows = sorted(record.answers.read()[0].to_pylist(), key=lambda row: row["time"])
        return [row for row in rows if row["age"] == 90]

    until(lambda: len(theirs()) == 3)
    assert [(row["id"], row["called"]) for row in theirs()[:2]] == [(of["id"], ["opacity"]) for of in (first, second)]
    assert theirs()[0]["probabilities"] == list(first["probabilities"].values())
    assert (theirs()[2]["refusal"], theirs()[2]["patient"]) == ("not_a_chest_xray", theirs()[0]["patient"])
    assert service.client.post("/predict", files={"other": SICK}).status_code == 400
    until(
        lambda: any(
            (row["refusal"], row["file"]) == ("malformed", None) for row in record.answers.read()[0].to_pylist()
        )
    )
    assert not any(secret in str(theirs()).upper() for secret in ("SECRET", "31415926"))


def test_a_wrong_id_class_or_form_is_named(service):
    known = service.client.post("/predict", content=SICK).json()["id"]
    expired = AnswerId.new(Home.open(service.folder).hash_key(), "steady", 1, today() - timedelta(1)).text
    for body, status, words in (
        ({"id": "0" * len(known), "label": "clear"}, 404, "no answer of this endpoint"),
        ({"id": expired, "label": "clear"}, 404, "retention"),
        ({"id": known, "label": "covid"}, 400, "they are opacity, clear"),
        ({"id": known, "labels": ["clear", "opacity"]}, 400, "takes one"),
        ({"id": known}, 400, "send JSON"),
        ({"id": known, "label": "clear", "labels": []}, 400, "send JSON"),
        ([known], 400, "send JSON"),
        ({"id": known, "label": "x" * 70_000}, 413, "64 KiB"),
    ):
        reply = service.client.post("/feedback", json=body)
        assert (reply.status_code, words in reply.json()["error"]["message"]) == (status, True)
    assert service.client.post("/feedback", content=b"[" * 60_000).status_code == 400


def test_findings_are_taken_in_the_words_of_a_label_table(predictor):
    calibration = predictor.bundle.calibration.model_copy(update={"multi_label": True})
    changes = {"classes": ("edema", "mass"), "labels": {"tumour": "mass"}, "calibration": calibration}
    bundle = predictor.bundle.model_copy(update=changes)
    assert [_classes(bundle, names) for names in ([], ["No Finding"], ["Tumour", "EDEMA"])] == [
        [],
        [],
        ["edema", "mass"],
    ]
    with pytest.raises(RequestError):
        _classes(bundle, ["normal", "mass"])


def unguarded(bundle, folder, threshold):
    """The demo's guard knows only phantoms, and would refuse real X-rays."""
    index = Bundle.read(bundle)
    calibration = index.calibration.model_copy(update={"thresholds": (threshold, 1 - threshold)})
    for file in altered(bundle, folder).glob(GUARD.replace("xml", "*")):
        file.unlink()
    index.model_copy(update={"calibration": calibration}).write(folder)
    return folder


@pytest.mark.servers
def test_monitor_gives_the_accuracy_that_the_answers_had(remote, mlflow, s3, bundle, shared_data, tmp_path):
    """Two workers with a record in S3, real X-rays, a shadow, and a SIGTERM straight after the last answer."""
    files = sorted(shared_data.glob("shenzhen/**/CHNCXR_*_[01].*"))
    files = [file for file in files if "mask" not in str(file).lower()]
    files = files[:30] + files[-30:]
    truths = ["opacity" if file.stem.endswith("1") else "clear" for file in files]
    uploads = [dicom(resize(decode(file.read_bytes()).pixels, 512), PatientID=file.stem) for file in files]
    plain = Predictor(unguarded(bundle, tmp_path / "plain", 0.5))
    scores = sorted(plain.predict(upload)["probabilities"]["opacity"] for upload in uploads)
    bundles = [unguarded(bundle, tmp_path / str(at), min(max(scores[at], 1e-6), 1 - 1e-6)) for at in (9, 40)]
    for folder in bundles:
        add_version(remote, "watched", folder)
    set_champion(remote, "watched", 1)
    with connect(remote) as client:
        client.set_registered_model_alias("watched", "challenger", "2")

    shared = {"CXRFLOW_ANSWERS_REMOTE": "s3://xrays/answers", "CXRFLOW_HASH_KEY": "the same for all"}
    server = endpoint(tmp_path, "watched", mlflow.url, CXRFLOW_WORKERS="2", **shared)
    server.command.append("--shadow")
    with server, ThreadPoolExecutor(4) as pool:
        until(lambda: all(server.log.read_text().count(f'"event": "{what}"') == 2 for what in ("serving", "shadowing")))
        assert served(server)["shadow"]["version"] == 2

        def post(route, **body):
            return server.client.post(route, headers={"Connection": "close"}, **body).raise_for_status().json()

        answers = list(pool.map(lambda upload: post("/predict", content=upload), uploads))
        for labels in truths[::-1], truths:
            bodies = [{"id": answer["id"], "label": label} for answer, label in zip(answers, labels, strict=True)]
            list(pool.map(lambda body: post("/feedback", json=body), bodies))
        until(lambda: metric(server, 'cxrflow_shadowed_total{outcome="scored"}') == len(files), 180)

        (tmp_path / "elsewhere").mkdir()
        arguments = tmp_path / "elsewhere", "monitor", "watched"
        shown = cxrflow(*arguments, MLFLOW_TRACKING_URI=mlflow.url, **shared).stdout
        assert "Version 1 is clearly below a floor" in shown
        until(lambda: metric(server, "cxrflow_below_floor") == 1)
        post("/predict/batch", files=[("image", upload) for upload in uploads[:5]])
        server.process.send_signal(signal.SIGTERM)
        assert server.process.wait(60) == 0

    challenger = Predictor(bundles[1])
    said = [answer["label"] for answer in answers], [challenger.predict(upload)["label"] for upload in uploads]
    accuracies = [sum(map(str.__eq__, labels, truths)) / len(files) for labels in said]
    assert said[0] != said[1]
    assert {answer["model"]["version"] for answer in answers} == {1}
    found = json.loads(cxrflow(*arguments, "--json", MLFLOW_TRACKING_URI=mlflow.url, **shared).stdout)
    assert [(of["version"], of["shadow"], of["labelled"], of["metrics"]["accuracy"]) for of in found] == [
        (1, False, 60, accuracies[0]),
        (2, True, 60, accuracies[1]),
    ]
    assert found[0]["answers"] == 65
    with connect(remote) as client:
        assert "Against version 1 on the same requests" in client.get_model_version("watched", "2").description
