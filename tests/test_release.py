"""What release 0.1.0 stored, written by its own code, opens today and at another path."""

import json
import shutil
import subprocess
import sys

import pytest

from cxrflow.data.manifest import Fold
from cxrflow.data.splitting.folds import placements
from cxrflow.evaluation.report import Report
from cxrflow.home import Home
from cxrflow.recipes.loading import load_recipe
from cxrflow.registry.champions import standing
from cxrflow.registry.connection import connect
from tests.support.commands import ROOT, cxrflow, cxrflow_json, free_port, need, shell
from tests.support.images import fold_of
from tests.support.servers import endpoint

pytestmark = pytest.mark.servers

RELEASE = "1eb42ab"
IMAGE = ".cxrflow/synthetic-opacity.png"


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """The workspace after the demo and a data check, moved; and the answer that the demo's endpoint gave."""
    folder = tmp_path_factory.mktemp("release")
    exported = subprocess.run(["git", "archive", "-o", folder / "code.tar", RELEASE, "src"], cwd=ROOT)
    need(exported.returncode == 0, "this checkout lacks the released commit")
    shutil.unpack_archive(folder / "code.tar", folder)
    old = {"PYTHONPATH": str(folder / "src")}
    assert str(folder) in shell(sys.executable, "-c", "import cxrflow; print(cxrflow.__file__)", env=old)
    (first := folder / "first").mkdir()
    answer = cxrflow_json(first, "demo", **old)
    cxrflow(first, "data", "check", "demo", **old)
    return Home.open(first.rename(folder / "moved here")), answer


def assert_as_before(answer, before):
    assert answer["probabilities"] == pytest.approx(before["probabilities"], abs=1e-5)
    assert all(answer[field] == before[field] for field in ("label", "uncertain", "model"))


def test_the_endpoints_local_copy_answers_while_mlflow_is_down(released):
    home, before = released
    with endpoint(home.root, "demo", f"http://127.0.0.1:{free_port()}") as server:
        assert_as_before(server.client.post("/predict", content=(home.root / IMAGE).read_bytes()).json(), before)


def test_its_champion_answers_as_before(released):
    home, before = released
    assert_as_before(cxrflow_json(home.root, "predict", "demo", IMAGE)[0], before)
    (listed,) = cxrflow_json(home.root, "models")
    assert (listed["aliases"], listed["headline"][:17]) == (["champion"], "balanced accuracy")
    assert standing(home, "demo").record == [1]
    with connect(home) as client:
        version = client.get_model_version("demo", "1")
        assert client.get_run(version.run_id).info.run_name == "demo/1 passed"
    assert (listed["status"], version.description[:11]) == ("served", "**Served.**")
    assert "**Gate passed:**" in version.description


def test_its_manifest_report_and_record_of_splits_open(released):
    home, _ = released
    old, new = Fold.read(home.state / "checks/recipe-demo"), fold_of(home, load_recipe("demo"))
    assert old.summary() == new.summary()
    assert old.used()[["file", "group", "split"]].equals(new.used()[["file", "group", "split"]])
    assert placements(old).empty
    report = home.state / "reports/demo/1"
    assert Report.read(report).test.model_dump() == json.loads((report / "evaluation.json").read_text())["test"]


def test_a_new_run_there_is_compared_with_its_champion_and_can_be_rolled_back(released):
    home, before = released
    (result,) = cxrflow_json(home.root, "run", "demo", "--set", "guard.steps=0")
    assert (result["version"], "against the champion's" in result["comparison_reason"]) == (2, True)
    assert not (home.root.parent / "first").exists()
    cxrflow(home.root, "promote", "demo", 2)
    cxrflow(home.root, "rollback", "demo")
    assert_as_before(cxrflow_json(home.root, "predict", "demo", IMAGE)[0], before)
