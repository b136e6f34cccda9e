import json
import os
import subprocess
import sys

import pytest

from cxrflow.home import Home
from tests.support.commands import cxrflow
from tests.support.images import xray
from tests.support.models import add_version

# With the installed package taken off the path, this shows that a version carries its own code.
SCRIPT = """
import json, sys
sys.path[:] = [entry for entry in sys.path if not entry.endswith("src")]
import mlflow.pyfunc, pandas
model = mlflow.pyfunc.load_model(sys.argv[1])
answers = model.predict([sys.stdin.buffer.read(), b"words", "/etc/hostname"])
answers += model.predict(pandas.DataFrame({"image": [b""]}))
print(json.dumps([answers, "tensorflow" in sys.modules, sys.modules["cxrflow"].__file__]))
"""


def test_pyfunc_loads_in_a_fresh_process_without_pickle_or_tensorflow(demo, predictor, tmp_path):
    image = xray(900, opacity=True)
    settings = {"MLFLOW_TRACKING_URI": demo.workspace.tracking_uri, "MLFLOW_ALLOW_PICKLE_DESERIALIZATION": "false"}
    command = [sys.executable, "-c", SCRIPT, "models:/demo@champion"]
    output = subprocess.check_output(command, input=image, cwd=tmp_path, env=os.environ | settings)
    (answer, *errors), imported_tensorflow, code = json.loads(output)
    assert answer["probabilities"] == pytest.approx(predictor.predict(image)["probabilities"], abs=1e-5)
    assert [error["error"]["code"] for error in errors] == ["not_an_image", "malformed", "malformed"]
    assert not imported_tensorflow
    assert "/code/cxrflow/" in code


def test_pyfunc_loads_in_a_moved_workspace_once_a_command_has_opened_its_registry(tracked, bundle, tmp_path):
    add_version(tracked, "m", bundle)
    moved = Home.open(tracked.root.rename(tmp_path / "moved"))
    cxrflow(moved.root, "models")
    command, settings = [sys.executable, "-c", SCRIPT, "models:/m/1"], {"MLFLOW_TRACKING_URI": moved.tracking_uri}
    output = subprocess.check_output(command, input=xray(900, opacity=True), cwd=tmp_path, env=os.environ | settings)
    assert json.loads(output)[0][0]["label"] == "opacity"
