import functools
import json
import os
import shutil
import signal
import subprocess
import sys

import psutil
import pytest
import yaml

from cxrflow.registry.connection import connect
from cxrflow.registry.versions import all_versions
from tests.support import commands
from tests.support.commands import BIN, ROOT, committed, cxrflow, free_port, is_alive, until
from tests.support.images import class_folders, recipe, write
from tests.support.models import QUICK
from tests.support.servers import webhook


def recipe_file(path, **fields):
    path.write_text(yaml.safe_dump(recipe(name=path.stem, **QUICK | fields).model_dump(mode="json")))
    return path


def test_bad_data_stops_one_recipe_and_a_killed_step_another(tracked, tmp_path):
    write(tracked.data / "own", class_folders(range(80)))
    bad = recipe_file(tmp_path / "bad.yaml", classes=["opacity", "mass"])
    slow = recipe_file(tmp_path / "slow.yaml", checks={"min_per_class": 1}, train={"epochs": 100_000})
    command = [sys.executable, "-m", "cxrflow", "run", bad, slow, "--json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with webhook() as (url, told), subprocess.Popen(command, env=os.environ | {"CXRFLOW_WEBHOOK": url}, **pipes) as run:
        try:
            until(lambda: list(tracked.cache.glob("checkpoints/*/epoch-*")) or run.poll(), 300)
            assert "another cxrflow command" in cxrflow(tracked.root, "run", slow, status=1).stderr
        finally:
            for step in psutil.Process(run.pid).children(recursive=True):
                step.send_signal(signal.SIGKILL)
        stdout, stderr = run.communicate(timeout=120)
    first, second = json.loads(stdout)
    assert run.returncode == 1
    assert first["error"].startswith("validate: class mass has no images")
    assert second["error"].startswith("train: the step was killed")
    assert stderr.splitlines()[-1].startswith("error: bad: validate: class mass has no images")
    assert "Traceback" not in stderr
    assert [body["text"] for body in told] == ["cxrflow bad: failed at validate", "cxrflow slow: failed at train"]
    assert all_versions(tracked) == []
    with connect(tracked) as client:
        assert [(run.info.run_name, run.info.status) for run in client.search_runs(["1"])] == [("slow", "FAILED")]


@pytest.mark.parametrize("command", ["run", pytest.param("ui", marks=pytest.mark.servers)])
def test_a_killed_command_leaves_no_child(tracked, tmp_path, command):
    write(tracked.data / "own", class_folders(range(80)))
    slow = recipe_file(tmp_path / "slow.yaml", checks={"min_per_class": 1}, train={"epochs": 100_000})
    arguments, children = [slow] if command == "run" else ["--port", str(free_port())], []
    with subprocess.Popen([sys.executable, "-m", "cxrflow", command, *arguments], stdout=subprocess.PIPE) as process:
        try:
            until(
                lambda: list(tracked.cache.glob("checkpoints/*")) if command == "run" else process.stdout.readline(),
                300,
            )
            children = psutil.Process(process.pid).children(recursive=True)
            assert children
            process.kill()
            until(lambda: not any(map(is_alive, children)), 30)
        finally:
            process.kill()
            for child in filter(is_alive, children):
                child.kill()


@pytest.mark.servers
def test_dvc_repro_in_a_fresh_clone(tmp_path):
    for name in ".dvcignore", ".gitignore", "dvc.yaml", ".dvc/config", ".dvc/.gitignore":
        write(tmp_path, {name: (ROOT / name).read_bytes()})
    write(tmp_path, {"data.dvc": committed("data.dvc")})
    shutil.copytree(ROOT / "src", tmp_path / "src")
    recipe_file(tmp_path / "src/cxrflow/recipes/builtin/demo.yaml", sources=["demo"])
    environment = {
        **os.environ,
        "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
        "DVC_SITE_CACHE_DIR": str(tmp_path / ".cxrflow/site"),
    }

    shell = functools.partial(commands.shell, cwd=tmp_path, env=environment, timeout=900)
    shell("git", "init")
    shell("cxrflow", "demo", "--data-only")
    assert (tmp_path / "data.dvc").read_text() == committed("data.dvc")
    assert "test/1" in shell("dvc", "repro")
    assert "balanced_accuracy" in shell("dvc", "metrics", "show")
    assert "up to date" in shell("dvc", "repro")


@pytest.mark.servers
def test_the_demo_runs_from_a_wheel_outside_the_checkout(tmp_path):
    subprocess.run([BIN / "uv", "build", "--quiet", "--wheel", "--out-dir", tmp_path, ROOT], check=True)
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), tmp_path / "site", "zip")

    def files(root):
        return {path.relative_to(root) for path in root.rglob("*.*") if path.suffix != ".pyc"}

    assert files(tmp_path / "site/cxrflow") == files(ROOT / "src/cxrflow")
    home = write(tmp_path / "home", {"note": ""})
    answer = json.loads(cxrflow(home, "demo", "--json", PYTHONPATH=str(tmp_path / "site")).stdout)
    assert (answer["label"], answer["model"]["gate"]) == ("opacity", "passed")
