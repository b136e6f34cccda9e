"""The workspace and its own registry, after an interruption or a move."""

import shutil
import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from cxrflow.files import whole_file, whole_folder
from cxrflow.home import Home
from tests.support.commands import cxrflow, cxrflow_json
from tests.support.images import write, xray
from tests.support.models import add_version


def tables_begun(state):
    return [path for path in state.iterdir() if path.is_file() and path.stat().st_size > 20_000]


def test_an_interrupted_first_command_does_not_break_the_registry(workspace):
    with subprocess.Popen([sys.executable, "-m", "cxrflow", "models"]) as first:
        while not tables_begun(workspace.state) and first.poll() is None:
            pass
        first.send_signal(signal.SIGKILL)
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda _: cxrflow_json(workspace.root, "models"), range(3))) == [[]] * 3


def test_a_registry_that_was_left_half_made_is_made_again(workspace, empty_registry):
    with closing(sqlite3.connect(shutil.copyfile(empty_registry, workspace.state / "mlflow.db"))) as database:
        database.executescript("DELETE FROM experiments; UPDATE alembic_version SET version_num = '451aebb31d03'")
    assert cxrflow_json(workspace.root, "models") == []


def test_an_empty_marker_or_key_is_made_again_and_a_damaged_marker_is_named(tmp_path):
    write(tmp_path, {".cxrflow/workspace.json": "", ".cxrflow/hash.key": ""})
    cxrflow(tmp_path, "data", "versions")
    assert len(Home.open(tmp_path).hash_key()) == 64
    write(tmp_path, {".cxrflow/workspace.json": "{"})
    assert "workspace.json is damaged" in cxrflow(tmp_path, "data", "versions", status=1).stderr


def test_a_copy_of_a_workspace_has_its_models_and_keeps_its_new_ones(tracked, bundle, tmp_path):
    add_version(tracked, "m", bundle)
    original = sorted(tracked.root.rglob("*"))
    copy = Home.open(shutil.copytree(tracked.root, tmp_path / "50% of it?"))
    add_version(copy, "m", bundle)
    assert sorted(tracked.root.rglob("*")) == original
    shutil.rmtree(tracked.root)
    write(copy.root, {"a.png": xray(900, opacity=True)})
    for number in 1, 2:
        assert cxrflow_json(copy.root, "predict", f"m/{number}", "a.png")[0]["label"] == "opacity"


def test_models_that_a_copy_has_written_into_the_original_are_brought_over(tracked, bundle, tmp_path):
    add_version(tracked, "m", bundle)
    copy = Home.open(shutil.copytree(tracked.root, tmp_path / "copy", ignore=shutil.ignore_patterns("artifacts")))
    cxrflow(copy.root, "models")
    shutil.rmtree(tracked.root)
    write(copy.root, {"a.png": xray(900, opacity=True)})
    assert cxrflow_json(copy.root, "predict", "m/1", "a.png")[0]["label"] == "opacity"


@pytest.mark.parametrize("whole", [whole_file, whole_folder])
def test_content_reaches_the_disk_before_its_name(tmp_path, monkeypatch, whole):
    named_when_synced = []
    monkeypatch.setattr("os.fsync", lambda _: named_when_synced.append((tmp_path / "target").exists()))
    with whole(tmp_path / "target") as scratch:
        (scratch / "file" if scratch.is_dir() else scratch).write_text("content")
    assert (named_when_synced[0], named_when_synced[-1]) == (False, True)
