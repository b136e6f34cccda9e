import csv
import subprocess
import sys

import pytest

from cxrflow.imaging.decode import decode
from tests.support.commands import cxrflow, cxrflow_json, free_port
from tests.support.images import class_folders, jpeg_copy, write, xray


def test_help_imports_no_heavy_library():
    script = "import sys, cxrflow.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "pandas", "pydantic", "mlflow", "kfp"} & set(loaded)


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["run", "nonsense"], 1, "neither a file nor a built-in recipe"),
        (["run", "demo", "--set", "train.epoch=3"], 1, "unknown key train.epoch"),
        (["run", "demo", "--set", "epochs"], 2, "KEY=VALUE"),
        (["run", "demo", "--set", "network.name=vgg"], 1, "no network vgg"),
        (["run", "demo", "demo"], 2, "two of the recipes"),
        (["submit", "demo"], 2, "give --host"),
        (["schedule", "demo"], 2, "--cron C"),
        (["schedule", "demo", "--cron", "0 0 2 * * 1"], 2, "five fields"),
        (["data", "publish"], 1, "set CXRFLOW_DATA_REMOTE"),
        (["data", "add", "absent"], 1, "not a folder"),
        (["data", "check"], 1, "no data yet"),
        (["serve", "demo", "--host", "0.0.0.0"], 1, "without authentication"),
        (["serve", "a b"], 2, "does not name a model"),
    ],
)
def test_a_mistake_gets_one_line(tmp_path, arguments, status, cause):
    done = cxrflow(tmp_path, *arguments, status=status)
    (line,) = done.stderr.splitlines()
    assert cause in line
    assert done.stdout == ""


def test_mlflow_being_down_gets_one_line_without_its_password(tmp_path):
    down = {"MLFLOW_TRACKING_URI": f"http://me:secret@127.0.0.1:{free_port()}", "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0"}
    (line,) = cxrflow(tmp_path, "models", status=1, **down).stderr.splitlines()
    assert "does not answer" in line
    assert "secret" not in line


def test_data_check_reports_in_json_and_html(tmp_path):
    home = write(tmp_path / "home", {"note": ""})
    cxrflow(home, "data", "add", write(tmp_path / "ward", class_folders(range(6)) | {"clear/=bad.png": b"x"}))
    found = cxrflow_json(home, "data", "check")
    expected = {"images": 6, "labels": {"clear": 3, "opacity": 3}, "left_out": {"unreadable": 1}}
    assert found["ok"]
    assert found["sources"]["ward"].items() >= expected.items()
    report = (home / ".cxrflow/checks/all/report.html").read_text()
    assert all(words in report for words in ("Classes in each split", "128 x 128", "224 x 224"))
    assert "ward/clear/=bad.png" in (home / ".cxrflow/checks/all/left-out.csv").read_text()
    assert not cxrflow_json(home, "data", "check", "demo", "--source", "ward", status=1)["ok"]


def test_predict_gives_what_evaluation_recorded(demo):
    rows = list(csv.DictReader((demo.workspace.state / "reports/demo/1/predictions.csv").read_text().splitlines()))
    answers = {found["file"]: found for found in cxrflow_json(demo.home, "predict", "demo", "data")}
    assert len(answers) == 600
    assert sum("error" in found for found in answers.values()) <= 0.02 * 600
    for row in rows:
        if "error" not in (found := answers[f"data/{row['file']}"]):
            assert found["probabilities"]["opacity"] == pytest.approx(float(row["p(opacity)"]), abs=1e-5)
            assert found["model"] == {"name": "demo", "version": 1, "gate": "passed"}


def test_csv_cells_stay_text_and_a_bad_file_fails_alone(demo, tmp_path):
    write(tmp_path, {"=1+1.png": xray(900, opacity=True), "@x.png": b"words"})
    done = cxrflow(tmp_path, "predict", "demo/1", ".", "--csv", CXRFLOW_HOME=str(demo.home))
    good, bad = csv.DictReader(done.stdout.splitlines())
    assert (good["file"], good["label"], bad["file"], bad["label"]) == ("'=1+1.png", "opacity", "'@x.png", "")
    assert "not DICOM" in bad["error"]


def test_explain_writes_an_overlay(demo, tmp_path):
    image = write(tmp_path, {"a.png": xray(900, opacity=True)}) / "a.png"
    found = cxrflow_json(demo.home, "explain", "demo@champion", image, "--output", tmp_path / "why.png")
    assert (found["explains"], decode((tmp_path / "why.png").read_bytes()).width) == ("opacity", 768)


def test_evaluate_reports_overlap_by_patient_and_by_copy(demo, tmp_path):
    from cxrflow.data.splitting.record import read_record

    positions = read_record(demo.workspace.splits)["position"]
    table = csv.DictReader((demo.workspace.data / "demo/labels.csv").read_text().splitlines())
    trained = [
        row["patient"] for row in table if row["label"] == "clear" and positions[f"patient:/{row['patient']}"] < 0.6
    ]
    files = {"copy.jpg": jpeg_copy(int(trained[0][-4:])), "later.png": xray(3000)}
    files |= {f"{n}.png": xray(n, opacity=n % 2 == 0) for n in range(1000, 1040)}
    rows = ["file,label,patient", "copy.jpg,clear,someone", f"later.png,clear,{trained[-1]}"]
    rows += [f"{n}.png,{'clear' if n % 2 else 'opacity'},p{n}" for n in range(1000, 1040)]
    found = cxrflow_json(demo.home, "evaluate", "demo", write(tmp_path / "new", files | {"l.csv": "\n".join(rows)}))
    assert (found["images"], found["overlap"], found["metrics"]["images"]) == (42, 2, 40)
    assert found["metrics"]["overall"]["accuracy"]["value"] > 0.85
    elsewhere = cxrflow_json(demo.home, "evaluate", "demo", tmp_path / "new", "--patient-ids", "another-hospital")
    assert elsewhere["overlap"] == 1


def test_stages_draws_each_step(tmp_path):
    (tmp_path / "chest.png").write_bytes(xray(1))
    found = cxrflow_json(tmp_path, "stages", "chest.png", "--set", "preprocess.steps=[blur, otsu]")
    assert (found["stages"], found["picture"]) == (["resize", "blur", "otsu"], "chest-stages.png")
    assert (tmp_path / found["picture"]).read_bytes().startswith(b"\x89PNG")
    assert "would overwrite" in cxrflow(tmp_path, "stages", "chest.png", "--output", "chest.png", status=2).stderr
