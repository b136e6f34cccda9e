"""The scheduled monitor: its pipeline, walked by KFP's local runner, in an empty workspace."""

import os

import pytest
from kfp import local

from cxrflow.data.storage.adding import add_source
from cxrflow.data.storage.publishing import publish
from cxrflow.imaging.decode import decode
from cxrflow.imaging.transforms import thumbnail
from cxrflow.monitoring.record import Record, of_answer, of_image
from cxrflow.pipeline.monitoring import build_monitoring
from cxrflow.serving.recorder import Recorder
from tests.support.commands import BIN
from tests.support.images import class_folders, write
from tests.support.models import add_version
from tests.support.pods import pods_of
from tests.support.servers import webhook

pytestmark = [pytest.mark.servers, pytest.mark.filterwarnings("ignore:.*(local|base image)")]


def test_a_pod_labels_answers_from_a_published_source_and_tells_of_a_fall(
    s3, bundle, empty_registry, tmp_path, monkeypatch
):
    pod = pods_of(tmp_path, empty_registry, monkeypatch)
    monkeypatch.setenv("CXRFLOW_ANSWERS_REMOTE", f"s3://xrays/{tmp_path.name}")
    home, files = pod(), class_folders(range(30))
    add_source(home, str(write(tmp_path / "ward", files)))
    publish(home)
    version, recorder = add_version(home, "m", bundle), Recorder(home, "m")
    always_clear = {"label": "clear", "probabilities": {"opacity": 0.1, "clear": 0.9}, "uncertain": False}
    recorder.start()
    for image in map(decode, files.values()):
        seen = of_image(recorder.key, image.tags, thumbnail(image.pixels))
        recorder.add(recorder.new_row(version) | seen | of_answer(always_clear), version)
    recorder.stop()

    monkeypatch.setenv("CXRFLOW_HOME", str(pod().root))
    monkeypatch.setenv("PATH", f"{BIN}{os.pathsep}{os.environ['PATH']}")
    with webhook() as (url, heard):
        monkeypatch.setenv("CXRFLOW_WEBHOOK", url)
        local.init(local.SubprocessRunner(use_venv=False), pipeline_root=str(tmp_path / "kfp"))
        build_monitoring(home.settings)(model="m", sources=["ward"])
    assert len(Record.open(home, "m").labels.read()[0]) == 30
    assert [(body["outcome"], body["run"], body["metrics"]["accuracy"]) for body in heard] == [
        ("below_floor", "run-1", 0.5)
    ]
