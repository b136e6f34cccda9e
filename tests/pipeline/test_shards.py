"""The compiled pipeline's tasks, each in an empty workspace, against the S3 server."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cxrflow import Workspace
from cxrflow.data.cache.pixels import content_hash
from cxrflow.data.manifest import Fold
from cxrflow.data.splitting import candidates
from cxrflow.data.storage.adding import add_source
from cxrflow.data.storage.publishing import open_remote, publish
from cxrflow.errors import CxrflowError
from cxrflow.home import Home
from cxrflow.imaging.phantom import phantom
from cxrflow.object_store import Prefix
from cxrflow.pipeline.blocks import FOLDER
from cxrflow.pipeline.pods import end_run, run_in_pod
from cxrflow.pipeline.shards import plan_in_pod, work_in_pod
from cxrflow.steps.running import STEPS, inputs_in
from cxrflow.training import precision
from cxrflow.training.networks import with_network
from tests.support.images import dicom, encoded, jpeg_copy, recipe, write, xray
from tests.support.models import run_steps
from tests.support.onnx_models import on_features
from tests.support.pods import pods_of, transfers
from tests.support.servers import webhook

pytestmark = pytest.mark.servers

PATIENTS = 120
BEFORE = {"ingest": ("scan", "search"), "train": ("embed",), "evaluate": ("score",)}


def export(folder, patients):
    files = {f"{at}.png": xray(at, opacity=at % 2 == 0) for at in patients}
    rows = [f"{at}.png,{'clear' if at % 2 else 'opacity'},P{at}" for at in patients]
    if 0 in patients:  # Copies under other patients, one with bars, and files that are left out.
        files |= {f"copy-{at}.png": jpeg_copy(at) for at in range(1, 20, 2)}
        files["bars.png"] = encoded(np.pad(phantom(21), ((0, 0), (16, 16))))
        files |= {"blank.png": encoded(np.zeros((64, 64), np.uint8)), "broken.png": xray(0)[:200]}
        files["side.dcm"] = dicom(phantom(500), ViewPosition="LL")
        rows += [f"{name},clear,Q{at}" for at, name in enumerate(list(files)[len(rows) :])]
    return write(folder, files | {f"{patients[0]}.csv": "\n".join(["file,label,patient", *rows])})


@dataclass
class Run:
    pod: object
    recipe: object
    folder: Path
    shards: int
    moved: dict = field(default_factory=lambda: defaultdict(list))  # By task, for each of its pods.
    said: dict = field(default_factory=dict)

    def task(self, name, function, *arguments, **inputs):
        with transfers() as moved:
            self.said[name] = function(self.pod(), name.removeprefix("plan-"), self.recipe, *arguments, **inputs)
        self.moved[name].append(moved)
        return self.said[name]

    def plan(self, job):
        checked, model = {"checked": self.folder / "validate"}, {"model": self.folder / "train"}
        inputs = {"embed": checked, "score": checked | model}.get(job, {"data_version": ""})
        return self.task(f"plan-{job}", plan_in_pod, self.shards, 2, **inputs)

    def play(self, steps=STEPS):
        for step in steps:
            for job in BEFORE.get(step, ()) if self.shards else ():
                for shard in self.plan(job):
                    self.task(job, work_in_pod, shard, **({"model": self.folder / "train"} if job == "score" else {}))
            self.task(step, run_in_pod, self.folder / step, **inputs_in(self.folder, step))
        return self

    def made(self, task):
        """The kinds of block that a task's pods added to the cache."""
        names = (name for moved in self.moved[task] for name in moved.sent if name.endswith(".rows"))
        return {name.split("/")[3].partition("-")[0] for name in names}


@pytest.fixture
def frozen(tmp_path, monkeypatch):
    """With augmented copies, and a lower precision to try. The search has many batches."""
    monkeypatch.setattr(candidates, "_QUERIES", 512)
    monkeypatch.setattr(precision, "ENOUGH", 5)
    keys = on_features(tmp_path)
    keys["network"]["precision"], keys["preprocess"]["steps"] = "auto", ["chest"]
    return recipe(**keys, head={"copies": 1}, train={"augment": {"flip": True}}, checks={"min_per_class": 1})


@pytest.fixture
def cluster(s3, tmp_path, empty_registry, monkeypatch):
    """What makes a pod, and a workspace that has published."""
    pod = pods_of(tmp_path, empty_registry, monkeypatch)
    add_source(author := pod(), str(export(tmp_path / "own", range(PATIENTS))))
    publish(author)
    return pod, author


def results(folder):
    answers = pd.read_csv(folder / "evaluate/predictions.csv")
    assert len(answers) > 10
    return Fold.read(folder / "ingest").rows, answers


def assert_same(first, second):
    for ours, theirs in zip(results(first), results(second), strict=True):
        pd.testing.assert_frame_equal(ours, theirs, check_exact=True)


def test_shards_do_each_images_work_once_and_change_no_result(cluster, frozen, tmp_path, empty_registry, monkeypatch):
    pod, author = cluster
    monkeypatch.setattr(precision, "has_bfloat16", lambda: False)  # Train would try it by itself, if int8 failed.
    run = Run(pod, frozen, tmp_path / "three", 3).play()
    rows = Fold.read(run.folder / "ingest").rows
    assert rows["left_out"].eq("duplicate").sum() == 11
    assert [len(run.moved[job]) for job in ("scan", "search", "embed", "score")] == [3] * 4

    images = {content_hash(path.read_bytes()) for path in (tmp_path / "own").iterdir() if path.suffix != ".csv"}
    fetched = [moved.objects for moved in run.moved["scan"]]
    assert sorted(key for keys in fetched for key in keys if key in images) == sorted(images)
    assert max(map(len, fetched)) - min(map(len, fetched)) <= 1
    others = [moved for task, pods in run.moved.items() if task != "scan" for moved in pods]
    assert not images.intersection(key for moved in others for key in moved.objects)
    assert max(moved.bytes("/pixels-") for moved in run.moved["embed"]) < 0.75 * len(images) * 32 * 32
    assert {step: run.made(step) for step in STEPS} == {step: set() for step in STEPS}
    assert run.moved["ingest"][0].bytes("/signatures/") == 0, "ingest searched for copies itself"
    assert [path.name for path in (run.folder / "preprocess").iterdir()] == ["in-cache.json"]
    store = open_remote(author)
    assert [name for name in store.names(FOLDER) if "/plans/" in name or "/searches/" in name] == []

    # A week later.
    add_source(author, str(export(tmp_path / "more", range(PATIENTS, PATIENTS + 6))), "own")
    publish(author)
    store.delete("runs/run-1.json")
    weekly = Run(pod, frozen, tmp_path / "weekly", 2).play(["ingest", "validate", "preprocess", "train"])
    assert [len(moved.objects) for moved in weekly.moved["scan"]] == [3, 4], "six images and their table"
    embedded = [
        json.loads(store.read(name)) for moved in weekly.moved["embed"] for name in moved.sent if ".json" in name
    ]
    assert 0 < len({key for block in embedded for key in block}) <= 6
    assert weekly.made("train") == set()
    assert weekly.plan("scan") == weekly.plan("embed") == []

    for name in "DATA_REMOTE", "STATELESS":
        monkeypatch.delenv(f"CXRFLOW_{name}")
    add_source(laptop := Home.open(tmp_path / "laptop"), str(tmp_path / "own"))
    run_steps(laptop, frozen, tmp_path / "alone", list(STEPS)[:-1])
    assert_same(run.folder, tmp_path / "alone")


def test_the_steps_work_alone_and_outlast_a_cleared_cache_and_a_retry_tells_the_webhook(
    cluster, frozen, tmp_path, monkeypatch
):
    pod, author = cluster
    frozen = with_network(frozen, precision="float32")
    run, store = Run(pod, frozen, tmp_path / "run", 0).play(["ingest", "validate", "preprocess"]), open_remote(author)
    for name in store.names(FOLDER):
        store.delete(name)
    with webhook() as (url, told):
        monkeypatch.setenv("CXRFLOW_WEBHOOK", url)
        end_run(pod(), frozen)
        run.play(["train", "evaluate", "register"])  # Retry in Kubeflow's UI keeps the tasks that went well.
        assert [(body["outcome"], body["failed_step"]) for body in told] == [("failed", "train"), ("registered", None)]
        assert told[1]["data_version"] == told[0]["data_version"] is not None
        end_run(pod(), frozen)  # A back end that does repeat the exit task.
    assert len(told) == 2
    assert store.names("runs/") == []
    assert run.made("train") == {"pixels", "thumbnails", "features"}


def test_a_failed_shard_is_repeated_alone_and_one_that_never_ran_is_made_up_for(cluster, frozen, tmp_path, monkeypatch):
    pod, author = cluster
    run, read = Run(pod, frozen, tmp_path / "run", 2), Prefix.read
    first, second = run.plan("scan")

    def failing(remote, name, *rest, **options):
        if name.startswith("files/"):
            raise CxrflowError("the store is away")
        return read(remote, name, *rest, **options)

    run.task("scan", work_in_pod, first)
    with monkeypatch.context() as patched:
        patched.setattr(Prefix, "read", failing)
        with pytest.raises(CxrflowError, match="the store is away"):
            work_in_pod(pod(), "scan", frozen, second)
    for shard in second, first:
        run.task("scan", work_in_pod, shard)
    assert [len(moved.objects) for moved in run.moved["scan"]] == [67, 68, 0]

    add_source(author, str(export(tmp_path / "more", range(PATIENTS, PATIENTS + 6))), "own")
    publish(author)  # Too late for this run.
    run.task("search", work_in_pod, run.plan("search")[0])
    run.task("ingest", run_in_pod, run.folder / "ingest")
    rows = Fold.read(run.folder / "ingest").rows
    assert (len(rows), rows["left_out"].eq("duplicate").sum()) == (134, 11)
    run.recipe = with_network(frozen, precision="bfloat16")
    assert run.play(["validate", "preprocess", "train"]).made("train") == set()
    with pytest.raises(CxrflowError, match="give up to 500"):
        Run(pod, frozen, tmp_path, -1).plan("scan")


def test_a_forgotten_patient_is_in_nothing_that_shards_have_stored(cluster, frozen, tmp_path):
    pod, author = cluster
    run, store = Run(pod, frozen, tmp_path / "run", 2), open_remote(author)
    for shard in run.plan("scan"):
        run.task("scan", work_in_pod, shard)
    done, waiting = run.plan("search")
    run.task("search", work_in_pod, done)
    key = max(content_hash(xray(at, opacity=True)) for at in range(30, PATIENTS, 2))  # In the plan that waits.
    (patient,) = (at for at in range(30, PATIENTS, 2) if content_hash(xray(at, opacity=True)) == key)

    def holding():
        names = (
            name for name in store.names() if key.encode() in (data := store.read(name)) or bytes.fromhex(key) in data
        )
        return {name.removeprefix(FOLDER).removeprefix("decoder-").lstrip("0123456789/")[:5] for name in names}

    assert holding() >= {"plans", "searc", "pixel", "thumb", "signa", "files"}
    assert Workspace(author.root, in_process=True).forget(f"P{patient}", yes=True).finished
    assert (holding(), store.names("cache/")) == (set(), [])
    assert run.task("search", work_in_pod, waiting) == "search: 0 images"
