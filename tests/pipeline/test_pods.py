"""What outlives a pod: the published version, the record of splits, the caches and the run's outcome."""

import os
import shutil
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from unittest import mock

import numpy as np
import pandas as pd
import pytest

from cxrflow.data.cache.pixels import decoded_folder, steps_key
from cxrflow.data.cache.store import Store
from cxrflow.data.manifest import Fold
from cxrflow.data.splitting.record import read_record, write_record
from cxrflow.data.storage.adding import add_source
from cxrflow.data.storage.publishing import POINTER, open_remote, publish, published, share_splits
from cxrflow.data.storage.s3 import Prefix
from cxrflow.errors import CxrflowError
from cxrflow.home import Home
from cxrflow.pipeline import caches
from cxrflow.pipeline.pods import end_run, run_in_pod
from cxrflow.registry.connection import connect, experiment_id
from cxrflow.registry.runs import PIPELINE_RUN, Run
from tests.support.commands import free_port, until
from tests.support.images import as_a_run_does, class_folders, recipe, write
from tests.support.servers import webhook

pytestmark = pytest.mark.servers

RECIPE = recipe()
ROW = np.arange(64, dtype="float32")


@pytest.fixture
def pod(s3, tmp_path, empty_registry, monkeypatch):
    """Makes an empty workspace, with the settings that the compiled pipeline gives."""
    settings = {"DATA_REMOTE": f"s3://xrays/{uuid.uuid4().hex}", "HASH_KEY": "key", "PIPELINE_RUN": "run-1"}
    for name, value in settings.items():
        monkeypatch.setenv(f"CXRFLOW_{name}", value)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{shutil.copyfile(empty_registry, tmp_path / 'mlflow.db')}")
    return lambda: Home.open(tmp_path / uuid.uuid4().hex)


@pytest.fixture
def store(pod):
    return open_remote(pod())


@pytest.fixture
def store_is_down(pod, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setattr("cxrflow.data.storage.s3.ATTEMPTS", 1)


def publisher(pod, patients=range(6)):
    workspace = pod()
    add_source(workspace, str(write(pod().root / "own", class_folders(patients))))
    return workspace


def ingest(workspace, **inputs):
    with mock.patch.dict(os.environ, CXRFLOW_HOME=str(workspace.root)):
        run_in_pod(workspace, "ingest", RECIPE, workspace.root / "out", **inputs)
    return Fold.read(workspace.root / "out")


def positions(workspace):
    return read_record(workspace.splits)["position"].to_dict()


def features(cache):
    return Store(decoded_folder(cache) / "features-abc", ROW.shape, "float32")


def files(cache):
    return sorted(path.relative_to(cache).as_posix() for path in cache.rglob("*") if path.is_file())


def test_a_pod_takes_the_published_version_and_the_publishers_splits(pod, store):
    with pytest.raises(CxrflowError, match="no data is published"):
        ingest(pod())
    author = publisher(pod)
    as_a_run_does(author, RECIPE)
    write_record(
        author.splits, read_record(author.splits).assign(position=0.0)
    )  # As if they had all joined a training group.
    first = publish(author)
    add_source(author, str(write(pod().root / "own", class_folders(range(6, 40)))))
    assert published(store) == first
    second = publish(author)

    workers = pod(), pod()
    newest, pinned = ingest(workers[0]), ingest(workers[1], data_version=first)
    for worker in workers:
        lenient = recipe(checks={"min_per_class": 0})
        with suppress(CxrflowError):  # The second has no test image.
            run_in_pod(pod(), "validate", lenient, worker.root / "checked", manifest=worker.root / "out")
    assert (newest.header.data_version, pinned.header.data_version) == (second, first)
    assert set(newest.rows["split"]) == {"train", "validation", "test"}
    assert set(newest.rows.loc[newest.rows["hash"].isin(pinned.rows["hash"]), "split"]) == {"train"}
    assert len(store.names("splits/")) == 2, "a pod that places nothing new adds no part"
    publish(author)
    assert len(positions(author)) == 40


def test_writers_side_by_side_lose_nothing_and_the_lowest_position_wins(pod, store):
    writers = [pod() for _ in range(6)]
    for number, writer in enumerate(writers):
        write_record(
            writer.splits,
            pd.DataFrame({"position": [0.9 - number / 10, 0.5], "learned": 0}, ["shared", f"own-{number}"]),
        )
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda writer: share_splits(writer, store), writers))
    for reader in pod(), writers[0]:
        share_splits(reader, store)
        assert positions(reader) == {"shared": 0.4, **{f"own-{number}": 0.5 for number in range(6)}}


def test_a_damaged_record_or_a_newer_format_stops_the_step(pod, store):
    publish(publisher(pod))
    store.write_record("splits/rotten.parquet", {})
    with pytest.raises(CxrflowError, match=r"rotten\.parquet, a record of splits, is damaged"):
        ingest(pod())
    for record, cause in ({"format": 2}, "upgrade cxrflow"), ({}, "damaged"):
        store.write_record(POINTER, record)
        with pytest.raises(CxrflowError, match=cause):
            ingest(pod())


@pytest.mark.parametrize("variable", ["CXRFLOW_HASH_KEY", "MLFLOW_TRACKING_URI", "CXRFLOW_DATA_REMOTE"])
def test_a_pod_invents_no_key_and_no_registry(pod, variable, monkeypatch):
    monkeypatch.delenv(variable)
    with pytest.raises(CxrflowError, match=variable):
        ingest(pod())


def test_a_step_fetches_what_it_uses_and_saves_only_what_is_new(pod, store, monkeypatch):
    first, second, third = pod().cache, pod().cache, pod().cache
    with caches.carried("train", RECIPE, first, store):
        features(first).add({"a": ROW})
        write(first, {"backbones/key/files/network.bin": "weights", "checkpoints/key/epoch-1/weights": "1"})
        kept = files(first)
        write(
            first,
            dict.fromkeys(["dvc/index", "guards/.partial-1/x", "guards/key.lock", "backbones/key/.partial-2"], ""),
        )
    with caches.carried("preprocess", RECIPE, first, store):
        write(decoded_folder(first), {f"pixels-{steps_key(RECIPE.preprocess)}/a.rows": "", "pixels-other/a.rows": ""})

    uploaded, upload = [], Prefix.upload
    monkeypatch.setattr(Prefix, "upload", lambda *arguments: (uploaded.append(arguments[2]), upload(*arguments)))
    with caches.carried("train", RECIPE, second, store):
        assert files(second) == kept
        features(second).add({"b": ROW + 1})
        shutil.rmtree(second / "checkpoints")
    assert (len(uploaded), store.names(f"{caches.FOLDER}checkpoints/")) == (1, [])
    with caches.carried("evaluate", RECIPE, third, store):
        assert (features(third).read(["a", "b"]) == [ROW, ROW + 1]).all()
        assert [path.name[:7] for path in sorted(third.glob("*/*"))] == ["feature", "pixels-"]


def test_a_checkpoint_is_saved_while_training_goes_on(pod, store, monkeypatch):
    monkeypatch.setattr(caches, "SAVE_SECONDS", 0.05)
    killed, retry = pod().cache, pod().cache
    with caches.carried("train", RECIPE, killed, store):
        write(killed, {"checkpoints/key/epoch-1/weights": "1"})
        until(lambda: store.names(caches.FOLDER))
        with caches.carried("train", RECIPE, retry, store):
            assert files(retry) == ["checkpoints/key/epoch-1/weights"]


def test_a_corrupt_entry_poisons_no_later_run(pod, store, tmp_path, capsys):
    first, second, third = pod().cache, pod().cache, pod().cache
    with caches.carried("train", RECIPE, first, store):
        features(first).add({"rots in the store": ROW})
        (rotten,) = decoded_folder(first).glob("*/*.rows")
        features(first).add({"was saved corrupt": ROW})
        (other,) = set(decoded_folder(first).glob("*/*.rows")) - {rotten}
        other.write_bytes((ROW + 1).tobytes())
    (name,) = (name for name in store.names() if rotten.stem in name)
    archive = store.download(name, tmp_path / "entry.zip")
    archive.write_bytes(archive.read_bytes().replace(ROW.tobytes(), ROW[::-1].tobytes()))
    store.upload(archive, name)

    with pytest.raises(CxrflowError, match="corrupt"), caches.carried("train", RECIPE, second, store):
        features(second).read(["was saved corrupt"])
    assert "was corrupt, and has been dropped" in capsys.readouterr().err
    assert name not in store.names()
    with caches.carried("train", RECIPE, third, store):
        assert len(features(third).missing(["rots in the store", "was saved corrupt"])) == 2


def test_a_cache_that_cannot_be_reached_stops_nothing(pod, store_is_down, capsys):
    cache = pod().cache
    with caches.carried("train", RECIPE, cache, open_remote(pod())):
        features(cache).add({"a": ROW})
    notes = capsys.readouterr().err
    assert "the cache was not fetched" in notes
    assert "the cache was not saved" in notes


def test_the_exit_task_names_a_step_that_never_started_and_ends_old_runs(pod, store, monkeypatch):
    version, workspace = publish(publisher(pod)), pod()
    ingest(workspace)
    killed = Run.start(workspace, "killed", {}).id
    with connect(workspace) as client:
        long_ago, experiment = int(time.time() - 4 * 86400) * 1000, experiment_id(client, workspace)
        terminated = client.create_run(experiment, long_ago, {PIPELINE_RUN: "run-0"}).info.run_id
        on_a_laptop = client.create_run(experiment, long_ago).info.run_id
        with webhook() as (url, told):
            monkeypatch.setenv("CXRFLOW_WEBHOOK", url)
            assert end_run(pod(), RECIPE) == "cxrflow test: failed at validate"
        statuses = [client.get_run(run).info.status for run in (killed, terminated, on_a_laptop)]
    assert statuses == ["FAILED", "FAILED", "RUNNING"]
    assert [(body["run"], body["data_version"]) for body in told] == [("run-1", version)]
    assert store.names("runs/") == []


def test_the_webhook_hears_of_a_run_when_everything_else_is_down(pod, store_is_down, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    with webhook() as (url, told):
        monkeypatch.setenv("CXRFLOW_WEBHOOK", url)
        with pytest.raises(CxrflowError, match="Could not connect"):
            end_run(pod(), RECIPE)
    assert [body["outcome"] for body in told] == ["unknown"]


def test_a_webhook_that_fails_leaves_the_record_for_a_retry_and_is_not_quoted(pod, store, monkeypatch):
    store.write_record("runs/run-1.json", {"format": 1, "step": "train"})
    with webhook(503) as (url, _):
        monkeypatch.setenv("CXRFLOW_WEBHOOK", url)
        with pytest.raises(CxrflowError, match=r"^CXRFLOW_WEBHOOK answered 503$"):
            end_run(pod(), RECIPE)
    with pytest.raises(CxrflowError, match=r"^CXRFLOW_WEBHOOK cannot be reached \(ConnectError\)$"):
        end_run(pod(), RECIPE)
    monkeypatch.delenv("CXRFLOW_WEBHOOK")
    assert end_run(pod(), RECIPE) == "cxrflow test: failed at train"
