"""`monitor` on records that are written here, so that every figure is known beforehand."""

import csv
import json
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest

import cxrflow
from cxrflow.errors import CxrflowError
from cxrflow.imaging.decode import decode
from cxrflow.imaging.phantom import phantom
from cxrflow.imaging.transforms import thumbnail
from cxrflow.inference.bundle import SEEN, checksums, key_id, keyed_hashes
from cxrflow.monitoring import hashes
from cxrflow.monitoring.record import FEEDBACK, Record, new_row, of_answer, of_image
from cxrflow.registry.connection import connect
from cxrflow.registry.versions import Reference, require
from cxrflow.serving.recorder import Recorder
from tests.support.commands import cxrflow as command
from tests.support.images import dicom, write, xray
from tests.support.models import add_version, altered, set_champion
from tests.support.servers import webhook

CLASSES = ("opacity", "clear")


class Hospital:
    def __init__(self, home, bundle):
        self.home, self.key, self.record = home, home.hash_key(), Record.open(home, "m")
        self.recorder, self.version = Recorder(home, "m"), add_version(home, "m", bundle)
        set_champion(home, "m", 1)

    def answer(self, called, data=None, days_ago=0, **fields):
        row = self.recorder.new_row(self.version) | {"picture": np.random.default_rng().bytes(8).hex()}
        if data:
            image = decode(data)
            row |= {"file": hashes.of_bytes(self.key, data), **of_image(self.key, image.tags, thumbnail(image.pixels))}
        row |= {"time": datetime.now(UTC) - timedelta(days_ago), **fields}
        return self.said(row, called, self.version, False)

    def said(self, row, called, version, shadow):
        single = isinstance(called, str)
        probabilities = {name: 0.9 if name in ([called] if single else called) else 0.1 for name in CLASSES}
        answer = {"label" if single else "labels": called, "probabilities": probabilities, "uncertain": False}
        return row | of_answer(answer) | {"version": version.number, "run": version.run_id, "shadow": shadow}

    def keep(self, rows, truths=()):
        self.record.answers.add(rows)
        self.label(rows, truths)
        return rows

    def label(self, rows, truths):
        self.record.labels.add(
            new_row(row["id"], row["until"])
            | {"source": FEEDBACK, "present": [truth], "absent": [*set(CLASSES) - {truth}]}
            for row, truth in zip(rows, truths, strict=False)
        )

    def monitor(self, *arguments, model="m"):
        return cxrflow.Workspace(in_process=True).monitor(model, *arguments)

    def truths(self, *arguments):
        table = Path(self.monitor(*arguments)[0].report).with_name("answers.csv")
        return [row["truth"] for row in csv.DictReader(table.read_text().splitlines())]


@pytest.fixture
def hospital(tracked, bundle):
    return Hospital(tracked, bundle)


def study(number, **tags):
    tags = {"PatientID": f"P{number}", "AccessionNumber": f"00{number}", "StudyInstanceUID": f"1.2.{number}", **tags}
    return dicom(phantom(number), **tags)


def test_an_export_is_matched_by_its_images_or_their_studies_and_never_by_patient_alone(hospital, tmp_path):
    served = [
        xray(1),  # The same file.
        study(2),  # The same picture, anonymised since.
        study(3),  # Another image of the same study,
        study(4),  # or under the same accession number.
        study(5),  # Only the patient is the same.
        study(6, AccessionNumber="X"),  # Several patients have this accession number.
        study(7, AccessionNumber="X"),
        study(8),  # The export's images of this study disagree.
    ]
    hospital.keep([hospital.answer("clear", data) for data in served])
    export = {
        "opacity/1.png": served[0],
        "opacity/2.dcm": dicom(phantom(2), PatientID="anon-2"),
        "opacity/3.dcm": dicom(phantom(103), StudyInstanceUID="1.2.3"),
        "Clear/4.dcm": dicom(phantom(104), AccessionNumber="4"),
        "opacity/5.dcm": dicom(phantom(105), PatientID="P5"),
        "opacity/6.dcm": dicom(phantom(106), AccessionNumber="X"),
        "opacity/8.dcm": dicom(phantom(108), StudyInstanceUID="1.2.8"),
        "Clear/8.dcm": dicom(phantom(109), StudyInstanceUID="1.2.8"),
    }
    assert hospital.truths(write(tmp_path / "export", export)) == ["opacity"] * 3 + ["clear"] + [""] * 4
    assert not list(hospital.home.state.rglob("thumbnails"))


def test_a_table_alone_gives_labels_and_the_latest_label_wins(hospital, tmp_path):
    rows = hospital.keep([hospital.answer("clear", study(number)) for number in range(1, 5)])
    table = write(tmp_path, {"ris.csv": "Week 2\n\nStudy ID;Accession;Finding\n77;1.0;OPACITY\n78;2;Clear\n79;3;tb\n"})
    assert hospital.truths(table / "ris.csv") == ["opacity", "clear", "", ""]
    assert (hospital.monitor()[0].answers, hospital.monitor()[0].labelled) == (4, 2)
    hospital.label(rows, ["clear"])
    assert hospital.truths(table / "ris.csv") == ["clear", "clear", "", ""]
    for later in "1,opacity\n2,clear", "1,opacity", "1,pending":
        write(tmp_path, {"later.csv": f"accession,label\n{later}\n"})
        assert hospital.truths(table / "later.csv") == ["clear", "clear", "", ""]
    ids = f"id,accession,label\n{rows[1]['id']},,opacity\n{rows[3]['id'].upper()},99,clear\n"
    write(tmp_path, {"ids.csv": ids})
    assert hospital.truths(table / "ids.csv") == ["clear", "opacity", "", "clear"]
    write(tmp_path, {"none.csv": "accession,label\n1,\n"})
    assert hospital.truths(table / "none.csv") == ["clear", "opacity", "", "clear"]
    write(tmp_path, {"bad.csv": "accession,Befund\n1,opacity\n"})
    with pytest.raises(CxrflowError, match="--column"):
        hospital.monitor(table / "bad.csv")


def test_converted_pictures_match_by_their_rows_unless_the_number_is_a_placeholder(hospital, tmp_path):
    hospital.keep([hospital.answer("clear", study(number)) for number in (1, 2)])
    table = "file,accession,patient,label\na.png,1,A,opacity\nb.png,2,B,opacity\nc.png,2,C,opacity\n"
    export = {"labels.csv": table} | {f"{name}.png": xray(50 + at) for at, name in enumerate("abc")}
    assert hospital.truths(write(tmp_path / "export", export)) == ["opacity", ""]


def test_each_version_reads_a_label_in_its_own_words(hospital, bundle, tmp_path):
    merging = add_version(hospital.home, "m", altered(bundle, tmp_path / "merging", labels={"mass": "opacity"}))
    rows = hospital.keep([hospital.answer("opacity")])
    hospital.keep([hospital.said(rows[0], "opacity", merging, True)])
    found = hospital.monitor(write(tmp_path, {"t.csv": f"id,label\n{rows[0]['id']},Mass\n"}) / "t.csv")
    assert [of.labelled for of in found] == [0, 1]


def test_a_source_is_matched_and_forget_erases_a_patient_from_the_record(hospital, tmp_path):
    workspace = cxrflow.Workspace(in_process=True)
    hospital.keep([hospital.answer("clear", data) for data in (xray(1), xray(2), study(3), study(4))], ["clear"] * 4)
    assert workspace.forget("p4").rows == {"the record of m's answers": 1}
    assert workspace.forget("p4", yes=True).finished
    table = "file,label,patient\n1.png,opacity,A\n2.png,opacity,B\n"
    workspace.add(write(tmp_path / "ward", {"1.png": xray(1), "2.png": xray(2), "labels.csv": table}))
    assert workspace.forget("A", yes=True).rows["the record of m's answers"] == 1
    assert hospital.truths("ward") == ["opacity", "clear"]
    workspace.forget("B", yes=True)
    assert not (hospital.home.monitoring / "m").exists()
    assert [len(parts.read()[0]) for parts in (hospital.record.answers, hospital.record.labels)] == [1, 1]
    with pytest.raises(CxrflowError, match="there is no source other"):
        hospital.monitor("other")


def test_a_recent_fall_reaches_the_endpoints_and_the_webhook_until_it_is_corrected(hospital, monkeypatch):
    hospital.keep([hospital.answer(CLASSES[at % 2], days_ago=60) for at in range(400)], CLASSES * 200)
    recent = hospital.keep([hospital.answer("clear") for _ in range(40)], CLASSES * 20)
    with webhook() as (url, heard):
        monkeypatch.setenv("CXRFLOW_WEBHOOK", url)
        (found,) = hospital.monitor()
        assert found.metrics["accuracy"] == pytest.approx(420 / 440)
        assert [fall.partition(" is ")[0] for fall in found.falls] == [
            f"in the last 30 days that have labels, {what}" for what in ("balanced accuracy", "sensitivity for opacity")
        ]
        assert require(hospital.home, Reference("m")).is_below_floor
        hospital.label(recent, ["clear"] * 40)
        assert not hospital.monitor()[0].falls
    assert not require(hospital.home, Reference("m")).is_below_floor
    assert [(body["outcome"], body["version"], body["falls"]) for body in heard] == [("below_floor", 1, found.falls)]


def test_intervals_are_by_patient_and_a_shared_id_is_no_patient(hospital):
    def width(patient_of):
        for name in hospital.record.answers.store.names():
            hospital.record.answers.store.delete(name)
        rows = [hospital.answer(CLASSES[at // 10 % 2], patient=patient_of(at)) for at in range(300)]
        hospital.keep(rows, [CLASSES[at // 10 % 2 ^ (at < 60)] for at in range(300)])
        low, high = hospital.monitor()[0].intervals["accuracy"]
        return high - low

    assert width(lambda at: str(at // 10)) > 2 * width(lambda _: "one for all") > 0.1


def test_the_shadow_is_compared_on_patients_that_neither_model_learned_from(hospital, bundle, tmp_path):
    learned = altered(bundle, tmp_path / "learned")
    np.save(learned / SEEN, keyed_hashes(hospital.key, [f"patient:/{at}" for at in range(20)]))
    named = altered(learned, tmp_path / "challenger", key_id=key_id(hospital.key), files=checksums(learned))
    challenger, truths = add_version(hospital.home, "m", named), CLASSES * 50
    rows = [
        hospital.answer(CLASSES[at % 2 ^ (at % 5 == 0)], patient=hashes.of_id(hospital.key, "patient", str(at)))
        for at in range(100)
    ]
    hospital.keep(rows, truths)
    hospital.keep([hospital.said(row, truth, challenger, True) for row, truth in zip(rows, truths, strict=True)])
    served, shadow = found = hospital.monitor()
    assert [(of.version, of.shadow, of.metrics["accuracy"]) for of in found] == [(1, False, 0.8), (2, True, 1)]
    assert (served.comparison, shadow.comparison) == (None, "better")
    assert "on 80 patient groups" in shadow.comparison_reason
    assert "20 labelled answers are of patients that this version learned from" in Path(shadow.report).read_text()
    with connect(hospital.home) as client:
        assert "Against version 1 on the same requests, better" in client.get_model_version("m", "2").description
        assert client.get_run(shadow.run_id).data.metrics["v2-shadow/accuracy"] == 1
    figures = Path(shadow.report).with_name("monitor.json").read_text()
    assert not any(row[name] in figures for row in rows for name in ("id", "patient"))
    assert [of.version for of in hospital.monitor(model="m/2")] == [2]


def test_a_finding_that_a_table_does_not_record_is_not_counted_as_absent(hospital, tmp_path):
    rows = hospital.keep([hospital.answer(["opacity", "clear"][at % 2 :]) for at in range(40)])
    table = "id,opacity\n" + "".join(f"{row['id']},{1 - at % 2}\n" for at, row in enumerate(rows))
    (found,) = hospital.monitor(write(tmp_path, {"t.csv": table}) / "t.csv")
    assert (found.labelled, found.metrics["accuracy"]) == (40, 1)


def test_the_demos_answer_stands_beside_what_its_evaluation_promised(demo, tmp_path):
    workspace = cxrflow.Workspace(shutil.copytree(demo.home, tmp_path / "copy", symlinks=True), in_process=True)
    (found,) = workspace.monitor("demo")
    assert (found.version, found.answers, found.labelled) == (1, 1, 0)
    assert found.promised == pytest.approx(workspace.models("demo")[0].metrics, abs=1e-4)


def test_the_command_without_answers_with_refusals_alone_and_on_a_wrong_name(hospital):
    assert hospital.monitor() == []
    row = hospital.recorder.new_row(hospital.version)
    hospital.keep([row | {"refusal": "malformed", "version": 9, "run": "deleted", "shadow": False}])
    (found,) = json.loads(command(hospital.home.root, "monitor", "m", "--json").stdout)
    assert found.items() >= {"version": 9, "answers": 0, "refused": 1, "labelled": 0, "metrics": {}}.items()
    with pytest.raises(CxrflowError, match="there is no model other"):
        hospital.monitor(model="other")
