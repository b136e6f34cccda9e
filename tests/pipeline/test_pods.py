"""What outlives a pod: the published version, the record of splits, the caches and the run's outcome."""

import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from unittest import mock

import numpy as np
import pandas as pd
import pytest

from cxrflow.data.cache.pixels import decoded_folder
from cxrflow.data.cache.sharing import bring
from cxrflow.data.cache.store import Store
from cxrflow.data.manifest import Fold
from cxrflow.data.splitting.record import read_record, write_record
from cxrflow.data.storage.adding import add_source
from cxrflow.data.storage.publishing import POINTER, open_remote, publish, published, share_splits
from cxrflow.errors import CxrflowError
from cxrflow.pipeline import caches
from cxrflow.pipeline.blocks import FOLDER
from cxrflow.pipeline.pods import end_run, run_in_pod
from cxrflow.registry.connection import connect, experiment_id
from cxrflow.registry.runs import PIPELINE_RUN, Run
from cxrflow.training.cache import kept
from tests.support.commands import free_port, until
from tests.support.images import as_a_run_does, class_folders, recipe, write
from tests.support.pods import pods_of, transfers
from tests.support.servers import webhook

pytestmark = pytest.mark.servers

RECIPE = recipe()
ROW = np.arange(64, dtype="float32")


@pytest.fixture
def pod(s3, tmp_path, empty_registry, monkeypatch):
    return pods_of(tmp_path, empty_registry, monkeypatch)


@pytest.fixture
def store(pod):
    return open_remote(pod())


@pytest.fixture
def store_is_down(pod, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setattr("cxrflow.object_store.ATTEMPTS", 1)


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
        store.delete("runs/run-1.json")
        with pytest.raises(CxrflowError, match=cause):
            ingest(pod())


@pytest.mark.parametrize("variable", ["CXRFLOW_HASH_KEY", "MLFLOW_TRACKING_URI", "CXRFLOW_DATA_REMOTE"])
def test_a_pod_invents_no_key_and_no_registry(pod, variable, monkeypatch):
    monkeypatch.delenv(variable)
    with pytest.raises(CxrflowError, match=variable):
        ingest(pod())


def test_a_pod_fetches_what_it_uses_and_saves_only_what_is_new(pod, store):
    first, second = pod().cache, pod().cache
    store.write("cache/1/backbones/key.zip", b"of an earlier release")
    with caches.carried(first, store):
        features(first).add({"a": ROW})
        features(first).add({"b": ROW + 1})
        Store(decoded_folder(first) / "features-other", ROW.shape, "float32").add({"a": ROW})
        for name in "key", "other":
            kept(first / "backbones" / name, lambda folder: write(folder, {"network.bin": "weights"}))
        write(first, {"checkpoints/key/epoch-1/weights": "1"})
        write(first, dict.fromkeys(["dvc/index", "guards/.partial-1/x", "guards/key.lock"], ""))
    assert len(store.names(FOLDER)) == 3 * 2 + 3

    with transfers() as moved, caches.carried(second, store):
        assert (features(second).one("b") == ROW + 1).all()
        kept(second / "backbones/key", lambda _: pytest.fail("it was made again"))
        bring(second / "checkpoints", "key")
        assert [name.rpartition(".")[2] for name in files(second) if "features" in name] == ["json", "json", "rows"]
        assert not [name for name in files(second) if "other" in name]
        features(second).add({"c": ROW + 2})
        shutil.rmtree(second / "checkpoints")
    assert (len(moved.sent), store.names(f"{FOLDER}checkpoints/")) == (2, [])


def test_a_few_rows_come_alone_and_blocks_make_way_for_others(pod, store, monkeypatch):
    monkeypatch.setattr("cxrflow.data.cache.store.REQUEST_BYTES", ROW.nbytes)
    first, second, third = pod().cache, pod().cache, pod().cache
    rows = {f"{number:04x}": ROW + number for number in range(0, 2**16, 2**10)}
    with caches.carried(first, store):
        for start in range(0, 64, 16):
            features(first).add(dict(list(rows.items())[start : start + 16]))
    with transfers() as moved, caches.carried(second, store, room=20 * ROW.nbytes):
        cached, few = features(second), list(rows)[5::16]
        assert (cached.read(few) == [rows[key] for key in few]).all()
        assert moved.bytes(".rows") == 4 * ROW.nbytes
        for key, row in [*rows.items()] * 2:
            assert (cached.one(key) == row).all()
            assert len(list(cached.folder.glob("*.rows"))) == 1
    with caches.carried(third, store, span=("4000", "7fff")):
        assert set(rows).difference(features(third).missing(rows)) == set(list(rows)[16:32])


def test_a_checkpoint_is_saved_while_training_goes_on(pod, store, monkeypatch):
    monkeypatch.setattr(caches, "SAVE_SECONDS", 0.05)
    killed, retry = pod().cache, pod().cache
    with caches.carried(killed, store):
        write(killed, {"checkpoints/key/epoch-1/weights": "1"})
        until(lambda: store.names(FOLDER))
        with caches.carried(retry, store):
            bring(retry / "checkpoints", "key")
            assert files(retry) == ["checkpoints/key/epoch-1/weights"]


def test_a_corrupt_entry_poisons_no_later_run(pod, store, capsys):
    first, second, third = pod().cache, pod().cache, pod().cache
    with caches.carried(first, store):
        features(first).add({"a": ROW})
        kept(first / "backbones/key", lambda folder: write(folder, {"network.bin": ROW.tobytes()}))
    for name in store.names(FOLDER):
        store.write(name, store.read(name).replace(ROW.tobytes(), ROW[::-1].tobytes()))

    with caches.carried(second, store):
        bring(second / "backbones", "key")
        with pytest.raises(CxrflowError, match="corrupt"):
            features(second).read(["a"])
    assert "was corrupt, and has been dropped" in capsys.readouterr().err
    assert store.names(FOLDER) == []
    with caches.carried(third, store):
        assert features(third).missing(["a"]) == ["a"]


def test_a_cache_that_cannot_be_reached_stops_nothing(pod, store_is_down, capsys):
    cache = pod().cache
    with caches.carried(cache, open_remote(pod()), room=0):
        features(cache).add({"a": ROW})
        assert (features(cache).one("a") == ROW).all()
    notes = capsys.readouterr().err
    assert "the cache was not fetched" in notes
    assert "the cache was not saved" in notes


def test_a_corrupt_or_missing_object_is_refused_and_not_remembered(pod, store):
    publish(publisher(pod))
    name = next(name for name in store.names("files/") if store.read(name).startswith(b"\x89PNG"))
    sound = store.read(name)
    store.write(name, sound[:-20])
    with pytest.raises(CxrflowError, match="is corrupt in s3://xrays"):
        ingest(pod())
    store.delete(name)
    with pytest.raises(CxrflowError, match="cannot be fetched"):
        ingest(pod())
    store.write(name, sound)
    assert len(ingest(worker := pod()).used()) == 6
    assert not worker.data.exists()


def test_a_missing_object_of_a_source_that_only_lends_negatives_is_not_passed_over(pod, store):
    workspace = publisher(pod)
    lent = class_folders(range(10, 12))
    add_source(workspace, str(write(pod().root / "other", lent)))
    publish(workspace)
    store.delete(next(name for name in store.names("files/") if store.read(name) in lent.values()))
    with pytest.raises(CxrflowError, match=r"source other: object \w+ cannot be fetched"):
        ingest(pod())


def test_a_pod_leaves_out_a_file_that_is_too_large_without_fetching_it(pod, monkeypatch):
    publish(publisher(pod))
    monkeypatch.setattr("cxrflow.imaging.radiograph.MAX_BYTES", 100)
    with transfers() as moved:
        rows = ingest(pod()).rows
    assert list(rows["detail"].str.contains("over the limit")) == [True] * 6
    assert [key for key in moved.objects if not key.endswith(".dir")] == []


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
