"""What a notebook calls: the workspace, and the core under it."""

import os
import re
import shutil
import subprocess
import sys
from unittest import mock

import pytest

import cxrflow
from cxrflow.api.results import Model
from cxrflow.data.cache.images import Loader
from cxrflow.data.selection import build_manifest
from cxrflow.data.sources.files import SourceFiles
from cxrflow.data.splitting.folds import make_fold
from cxrflow.evaluation.judging import evaluate_bundle
from cxrflow.imaging.phantom import phantom
from cxrflow.inference.predictor import Predictor
from cxrflow.registry.runs import Run
from cxrflow.training.bundle import train_bundle
from tests.support.commands import ROOT, shell
from tests.support.images import class_folders, dicom, recipe, write, xray
from tests.support.models import QUICK, add_version


def test_the_core_goes_from_a_folder_to_a_verdict_without_a_workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder, cache = write(tmp_path / "own", class_folders(range(120))), tmp_path / "cache"
    quick = recipe(**QUICK)
    fold = make_fold(build_manifest({"own": SourceFiles.under(folder)}, quick, cache, b"key"), quick)
    images = Loader(folder.parent, cache).of_fold(fold, quick.preprocess)
    train_bundle(fold, quick, images, tmp_path / "model", cache, b"key")
    report = evaluate_bundle(Predictor(tmp_path / "model/bundle"), fold, quick, images, cache).report
    assert report.test.images == len(fold.used("test")) > 10
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cache", "model", "own"]


def test_a_workspace_checks_runs_and_answers(demo, tmp_path, capfd):
    workspace = cxrflow.Workspace(demo.home, in_process=True)
    checked = workspace.check("demo")
    assert (checked.ok, checked.sources["demo"]["patients"]) == (True, 400)
    assert sum(checked.sources["demo"]["splits"].values()) == 600
    assert not workspace.check("demo", set={"classes": ["opacity", "mass"]}).ok
    result = workspace.run("demo")
    assert (result.version, result.same_as, result.gate) == (None, 1, "passed")
    answer = workspace.load("demo").predict(write(tmp_path, {"a.png": xray(900, opacity=True)}) / "a.png")
    assert (answer["label"], answer["model"]["version"]) == ("opacity", 1)
    assert answer["probabilities"]["opacity"] > answer["thresholds"]["opacity"]
    with pytest.raises(cxrflow.CxrflowError, match="needs the source absent"):
        workspace.run("demo", source="absent")
    assert capfd.readouterr().out == ""


def test_a_notebooks_slips_are_errors_of_ours(bundle, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path, tmp_path])
    monkeypatch.setenv("HOME", str(write(tmp_path, {"a.png": xray(1), "mine.yaml": "model: mine"})))
    workspace, model = cxrflow.Workspace(tmp_path), Model(mock.Mock(), Predictor(bundle))
    assert model.predict("~/a.png")["probabilities"] == model.predict(xray(1))["probabilities"]
    wrong = {
        "or its bytes, and not ndarray": lambda: model.predict(phantom(1)),
        "no live object": lambda: workspace.run("demo", set={"network.name": lambda: None}),
        "mine.yaml: classes": lambda: workspace.crossval("~/mine.yaml"),
        "cannot be opened": lambda: cxrflow.Workspace(3),
    }
    for cause, call in wrong.items():
        with pytest.raises(cxrflow.CxrflowError, match=cause):
            call()


def test_two_recipes_of_one_name_are_refused_before_either_runs(tmp_path):
    with pytest.raises(cxrflow.CxrflowError, match="two of the recipes are named"):
        cxrflow.Workspace(tmp_path).run_all([recipe(), recipe(**QUICK)])


def test_evaluate_leads_with_the_recipes_primary_metric_even_if_its_run_could_not_measure_it(tracked, bundle, tmp_path):
    version = add_version(tracked, "m", bundle, metrics='{"accuracy": 0.9}', headline="too few patients")
    Run(tracked, version.run_id).log_parameters(recipe(gate={"primary": "roc_auc"}).model_dump(mode="json"))
    found = cxrflow.Workspace(tracked.root).evaluate("m/1", write(tmp_path / "new", class_folders(range(1000, 1040))))
    assert found.headline == f"ROC AUC {found.metrics.overall['roc_auc'].value:.3f}"


_UNDISTURBED = """
import logging, os, sys, warnings
logging.basicConfig(filename="mine.log", filemode="w", level=logging.WARNING)
def state():
    return dict(os.environ), logging.root.handlers[:], logging.root.level, sys.stdout, sys.stderr, warnings.showwarning
before = state()
import cxrflow
workspace = cxrflow.Workspace(sys.argv[1])
said = [workspace.add("new"), workspace.check("demo"), workspace.models(), workspace.evaluate("demo", "new")]
said += [model := workspace.load("demo"), model.predict("new/opacity/1000.png")["label"]]
for wrong in lambda: model.predict("absent.png"), lambda: workspace.load("demo/9"), lambda: workspace.add("absent"):
    try:
        wrong()
    except cxrflow.CxrflowError as error:
        said.append(type(error).__name__)
assert state() == before
assert not {"mlflow", "dvc", "kfp", "tensorflow", "great_expectations"} & sys.modules.keys()
logging.warning("%s", "\\n".join(map(repr, said)))
"""


def test_the_callers_output_environment_and_logging_are_left_alone(demo, tmp_path):
    home = shutil.copytree(demo.home, tmp_path / "home")
    write(tmp_path / "new", class_folders(range(1000, 1040)))
    watched = {"PYTHONPATH": str(ROOT / "tests/support/watchdog"), "WATCHDOG_LOG": str(tmp_path / "watched")}
    plain = {name: os.environ[name] for name in ("PATH", "HOME")} | watched
    done = subprocess.run([sys.executable, "-c", _UNDISTURBED, home], cwd=tmp_path, env=plain, capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    assert not (tmp_path / "watched").exists()
    said = (tmp_path / "mine.log").read_text()
    for words in (
        "files=40",
        "validation",
        "champion",
        "40 images, 0 of them",
        "Model(demo/1: opacity, clear",
        "'opacity'",
    ):
        assert words in said
    assert said.split()[-3:] == ["'ImageError'", "'CxrflowError'", "'CxrflowError'"]


@pytest.mark.servers
def test_the_manuals_examples_run_as_they_are_written(tmp_path):
    for folder, patients in ("exports/tb", range(120)), ("exports/north", range(200, 260)):
        write(tmp_path / folder, class_folders(patients, ("tuberculosis", "normal")))
    write(tmp_path, {"chest.dcm": dicom(phantom(900, opacity=True))})
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    checks = "assert len(found.folds) == 3 and found.metrics['roc_auc'] > 0.9 and answer['label'] == 'tuberculosis'"
    write(tmp_path, {"study.py": "\n".join([*examples, checks, "assert calibrated.version == 2"])})
    assert shell(sys.executable, "study.py", cwd=tmp_path, timeout=1200) == ""
