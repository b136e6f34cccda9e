"""Whatever goes wrong, a run recovers or says why, loses no data, and leaves the registry whole."""

import os
import shutil
import signal
import socket
import socketserver
import subprocess
import sys
import threading
from contextlib import suppress

import pytest

from cxrflow.data.storage import versions
from cxrflow.data.storage.adding import add_source
from cxrflow.data.storage.versions import snapshot
from cxrflow.errors import CxrflowError
from cxrflow.home import Home
from cxrflow.registry.bundles import load_bundle
from cxrflow.registry.connection import connect
from cxrflow.registry.versions import Reference, all_versions, find
from cxrflow.steps.running import STEPS, run_step
from tests.support.commands import ROOT, cxrflow_json, need
from tests.support.images import class_folders, recipe, write
from tests.support.models import QUICK, add_version, run_steps, set_champion
from tests.support.servers import mlflow_server

ALL = list(STEPS)
RECIPE = recipe(checks={"min_per_class": 1}, **QUICK | {"train": {"epochs": 2}})

# Sends itself SIGKILL just before it would first rename something to a path that holds the given words.
KILLED = """
import os, signal, sys
from pathlib import Path
words, action, folder = sys.argv[1], sys.argv[2], Path(sys.argv[3])
sys.addaudithook(lambda event, at: event == "os.rename" and words in str(at[1]) and os.kill(0, signal.SIGKILL))
from cxrflow.home import Home
if action == "add":
    from cxrflow.data.storage.adding import add_source
    add_source(Home.open(), str(folder), "own", sys.argv[4] == "replace")
else:
    from cxrflow.recipes.schema import Recipe
    from cxrflow.steps.running import STEPS, run_step
    inputs = {name: folder / step for name, step in STEPS[action].items()}
    run_step(Home.open(), action, Recipe.model_validate_json(sys.argv[4]), folder / action, **inputs)
"""


def kill_at(words, *arguments):
    command = [sys.executable, "-c", KILLED, words, *map(str, arguments)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, start_new_session=True)
    assert done.returncode == -signal.SIGKILL, done.stderr


def answers(folder):
    return (folder / "evaluate/predictions.csv").read_text()


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory, empty_registry):
    folder = tmp_path_factory.mktemp("undisturbed")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CXRFLOW_HOME", str(folder))
        workspace = Home.open()
        shutil.copyfile(empty_registry, workspace.state / "mlflow.db")
        write(workspace.data / "own", class_folders(range(80)))
        run_steps(workspace, RECIPE, folder / "run")
    return workspace


def with_champion(workspace, bundle, warm_from=None):
    write(workspace.data / "own", class_folders(range(80)))
    set_champion(workspace, "test", add_version(workspace, "test", bundle, gate="failed").number)
    if warm_from:
        shutil.copytree(warm_from.cache, workspace.cache, ignore=shutil.ignore_patterns("dvc"), dirs_exist_ok=True)


def assert_recovers(workspace, undisturbed, folder, steps=ALL):
    run_steps(workspace, RECIPE, folder, steps)
    assert answers(folder) == answers(undisturbed.root / "run")
    ours = [version for version in all_versions(workspace) if version.name == "test"]
    assert [version.number for version in ours] == [1, 2]
    assert load_bundle(workspace, ours[1]).bundle.classes == RECIPE.classes
    assert find(workspace, Reference("test")).number == 1


@pytest.mark.servers
def test_sigkill_in_each_step_and_a_rerun_give_the_undisturbed_result(tracked, undisturbed, bundle, tmp_path):
    with_champion(tracked, bundle)
    snapshot(tracked)
    moments = {
        "ingest": "/facts/",  # The thumbnails are stored, and what was learned with them is not.
        "validate": "run/validate",
        "preprocess": ".json",  # A shard is stored, and its index is not.
        "train": "epoch-000002",
        "evaluate": "run/evaluate",
        "register": "reports/test",  # The version exists, and its run has not ended.
    }
    for step, words in moments.items():
        kill_at(words, step, tmp_path / "run", RECIPE.model_dump_json())
        assert not (tmp_path / "run" / step).exists()
        if step != "register":
            run_steps(tracked, RECIPE, tmp_path / "run", [step])
    assert_recovers(tracked, undisturbed, tmp_path / "again")
    with connect(tracked) as client:
        runs = client.search_runs(["1"], "tags.fingerprint != ''", order_by=["start_time"])
        assert [run.info.status for run in runs] == ["KILLED", "FINISHED", "FINISHED"]


@pytest.mark.parametrize(
    ("mode", "words"),
    [
        ("append", "clear/15.png"),
        ("append", "data-versions"),
        ("replace", "data/own/clear/15"),
        ("replace", "/files/md5/"),
    ],
)
def test_sigkill_during_data_add_loses_nothing(workspace, tmp_path, mode, words):
    old, new = class_folders(range(10)), class_folders(range(10, 20))
    before = add_source(workspace, str(write(tmp_path / "old", old)), "own").version
    kill_at(words, "add", write(tmp_path / "new", new), mode)
    after = add_source(workspace, str(tmp_path / "new"), "own", mode == "replace").version

    def held():
        return {
            path.relative_to(workspace.data / "own").as_posix(): path.read_bytes()
            for path in workspace.data.rglob("*.png")
        }

    expected = new if mode == "replace" else old | new
    assert held() == expected
    for version, files in (before, old), (after, expected):
        versions.restore(workspace, version)
        assert held() == files


def test_a_corrupt_cache_gives_a_clear_error_or_is_made_again(tracked, undisturbed, bundle, tmp_path):
    with_champion(tracked, bundle, undisturbed)
    for path in tracked.cache.rglob("*"):
        if path.suffix in (".rows", ".bin", ".parquet"):
            path.write_bytes(bytes(byte ^ 1 for byte in path.read_bytes()))
    errors = []
    for _ in range(6):  # Each attempt drops the store that it tripped over.
        try:
            assert_recovers(tracked, undisturbed, tmp_path / "run")
            break
        except CxrflowError as error:
            errors.append(str(error))
    else:
        pytest.fail(str(errors))
    assert all(error.endswith("has been dropped: run the command again") for error in errors)


@pytest.mark.servers
def test_a_full_disk_is_named_and_the_run_succeeds_once_there_is_room(
    undisturbed, bundle, empty_registry, tmp_path, monkeypatch
):
    disk = write(tmp_path / "disk", {"mount point": ""})
    mounted = subprocess.run(["mount", "-t", "tmpfs", "-o", "size=40m", "tmpfs", disk], capture_output=True)
    need(mounted.returncode == 0, "a small disk cannot be mounted without root")
    try:
        monkeypatch.setenv("CXRFLOW_HOME", str(disk))
        workspace = Home.open()
        shutil.copyfile(empty_registry, workspace.state / "mlflow.db")
        with_champion(workspace, bundle)
        version = snapshot(workspace)
        for step, inputs in STEPS.items():
            (disk / "ballast").write_bytes(bytes(shutil.disk_usage(disk).free - 4096))
            with pytest.raises(CxrflowError, match="MiB free: `cxrflow prune`"):
                run_step(
                    workspace, step, RECIPE, disk / "run" / step, **{k: disk / "run" / v for k, v in inputs.items()}
                )
            (disk / "ballast").unlink()
            assert len(all_versions(workspace)) == 1
            if step != "register":
                run_steps(workspace, RECIPE, disk / "run", [step])
        assert_recovers(workspace, undisturbed, disk / "run", ["register"])
        assert snapshot(workspace) == version
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


class Cable(socketserver.ThreadingTCPServer):
    """Carries requests to a port until one holds `cut_at`. From then on it drops every connection."""

    daemon_threads, cut_at, cut = True, None, False

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), None)
        self.port = port
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def finish_request(self, client, _):
        def carry(source, target):
            with suppress(OSError):
                while data := source.recv(65536):
                    self.cut = self.cut or bool(self.cut_at and self.cut_at in data)
                    if self.cut:
                        break
                    target.sendall(data)
            with suppress(OSError):
                target.shutdown(socket.SHUT_RDWR)

        with socket.create_connection(("127.0.0.1", self.port)) as server:
            threading.Thread(target=carry, args=(server, client), daemon=True).start()
            carry(client, server)


@pytest.mark.servers
def test_mlflow_gone_midway_leaves_no_half_registered_version(workspace, undisturbed, bundle, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    with mlflow_server(write(tmp_path / "mlflow", {"log": ""})) as server, Cable(server.port) as cable:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{cable.server_address[1]}")
        workspace = Home.open()
        with_champion(workspace, bundle, undisturbed)
        run_steps(workspace, RECIPE, tmp_path / "run", ALL[:3])
        moments = [
            ("train", b"log-batch"),
            ("evaluate", b"/card.html"),
            ("register", b"/network.bin"),
            ("register", b"model-versions/create"),
        ]
        for step, cable.cut_at in moments:
            with pytest.raises(CxrflowError, match=f"{step}: MLflow at .* does not answer"):
                run_steps(workspace, RECIPE, tmp_path / "run", [step])
            cable.cut_at, cable.cut = None, False
            assert len(all_versions(workspace)) == 1
            if step != "register":
                run_steps(workspace, RECIPE, tmp_path / "run", [step])
        assert_recovers(workspace, undisturbed, tmp_path / "run", ["register"])
        cable.shutdown()


@pytest.mark.servers
def test_s3_gone_midway_changes_no_data(workspace, s3, tmp_path, monkeypatch):
    before = add_source(workspace, str(write(tmp_path / "old", class_folders(range(4)))), "own").version
    for name, content in class_folders(range(4, 8)).items():
        s3.put_object(Bucket="xrays", Key=f"cut/{name}", Body=content)
    monkeypatch.setattr("cxrflow.object_store.ATTEMPTS", 1)
    with Cable(int(os.environ["AWS_ENDPOINT_URL"].rpartition(":")[2])) as cable:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{cable.server_address[1]}")
        cable.cut_at = b"/cut/opacity/6.png"
        with pytest.raises(CxrflowError, match="s3://xrays/cut"):
            add_source(workspace, "s3://xrays/cut", "own")
        assert snapshot(workspace) == before
        cable.cut_at, cable.cut = None, False
        assert add_source(workspace, "s3://xrays/cut", "own").files == 4
        cable.shutdown()


def test_prune_frees_the_caches_and_nothing_else(tracked, undisturbed, bundle, tmp_path):
    with_champion(tracked, bundle, undisturbed)
    (network,) = tracked.cache.glob("networks/*")
    for path in network, *network.iterdir():
        os.utime(path, (0, 0))
    size = (network / "network.bin").stat().st_size
    assert size < cxrflow_json(tracked.root, "prune", "--older-than", 1)["freed_bytes"] < 2 * size
    assert (network.exists(), len(list(tracked.cache.glob("*/pixels-*")))) == (False, 1)
    cxrflow_json(tracked.root, "prune")
    assert not [*tracked.cache.glob("*/pixels-*"), *tracked.cache.glob("*/features-*")]
    assert_recovers(tracked, undisturbed, tmp_path / "run")
