"""Model versions made quickly from a trained bundle, and the six steps called in this process."""

import json
import shutil
import uuid

import numpy as np

from cxrflow.data.cache.store import Store
from cxrflow.data.storage.versions import snapshot
from cxrflow.imaging.phantom import phantom
from cxrflow.inference.bundle import HEAD, INDEX, Bundle, checksums
from cxrflow.inference.heads import Layers, load_head, save_head
from cxrflow.registry.connection import connect
from cxrflow.registry.publishing import publish
from cxrflow.registry.runs import Run
from cxrflow.steps.running import STEPS, run_step_in
from cxrflow.training.examples import Examples, balancing_weights

QUICK = {"preprocess": {"size": 32}, "train": {"epochs": 1}, "guard": {"steps": 0}}


def run_steps(workspace, recipe, folder, steps=STEPS):
    snapshot(workspace, [recipe])
    return {step: run_step_in(workspace, folder, step, recipe) for step in steps}


def phantom_examples(folder, count=32, size=32):
    store, names = Store(folder, (size, size)), [str(n) for n in range(count)]
    store.add({str(n): phantom(n, opacity=n % 2 == 0, size=size) for n in range(count)})
    targets = np.eye(2, dtype="f4")[np.arange(count) % 2]
    return Examples(store, names, targets, *[balancing_weights(targets, False)] * 2)


def altered(bundle, folder, **changes):
    shutil.copytree(bundle, folder)
    index = json.loads((folder / INDEX).read_text())
    (folder / INDEX).write_text(json.dumps(index | changes))
    return folder


def reordered(bundle, folder):
    """The same model, with its two classes listed the other way round."""
    index = Bundle.read(bundle).model_dump(mode="json")
    calibration = index["calibration"] | {key: index["calibration"][key][::-1] for key in ("bias", "thresholds")}
    shutil.copytree(bundle, folder)
    save_head(Layers((-load_head(bundle / HEAD).weights[0],)), folder / HEAD)
    changes = {"classes": index["classes"][::-1], "golden": (-np.array(index["golden"])).tolist()}
    (folder / INDEX).write_text(json.dumps(index | changes | {"calibration": calibration, "files": checksums(folder)}))
    return folder


def add_version(workspace, name, bundle, **tags):
    classes = json.dumps(json.loads((bundle / INDEX).read_text())["classes"])
    tags = {"gate": "passed", "gate_reason": "made by a test", "classes": classes, **tags}
    run = Run.start(workspace, name, {"model": name})
    return publish(run, name, bundle, {"fingerprint": uuid.uuid4().hex, **tags}, "")


def set_champion(workspace, name, number):
    """As the MLflow UI does it, with no checks."""
    with connect(workspace) as client:
        client.set_registered_model_alias(name, "champion", str(number))
