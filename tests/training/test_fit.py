import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from cxrflow.errors import CxrflowError
from cxrflow.training.dataset import feed
from cxrflow.training.examples import balancing_weights
from cxrflow.training.fit import fit
from cxrflow.training.hardware import Hardware, choose_hardware, cpu_policy, gpu_policy
from cxrflow.training.history import best_epoch
from cxrflow.training.network import place_network
from tests.support.commands import ROOT
from tests.support.images import recipe
from tests.support.models import phantom_examples


@pytest.fixture
def examples(tmp_path):
    return phantom_examples(tmp_path / "pixels")


def small(**train):
    return recipe(preprocess={"size": 32}, train={"batch_size": 16, "augment": {"zoom": 0.2, "flip": True}, **train})


def test_a_killed_run_resumes_and_ends_as_an_undisturbed_one(examples, tmp_path):
    def train(folder, on_epoch=lambda *_: None):
        return fit(small(epochs=3), examples, examples, choose_hardware(False), tmp_path / folder, on_epoch)

    def kill(number, _):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train("killed", kill)
    (first,) = (tmp_path / "killed").glob("epoch-*/history.json")
    recorded = first.read_text()
    (resumed, history, _), (whole, expected, _) = train("killed"), train("whole")
    assert repr(history[0]["seconds"]) in recorded  # The first epoch was not trained again.
    assert [epoch["loss"] for epoch in history] == [epoch["loss"] for epoch in expected]
    for ours, theirs in zip(resumed.get_weights(), whole.get_weights(), strict=True):
        np.testing.assert_array_equal(ours, theirs)

    logits = np.hstack([whole(examples.store.read(examples.hashes)[..., None].astype("f4")), np.zeros((32, 1))])
    loss = np.mean(np.logaddexp(*logits.T) - logits[examples.targets == 1])
    assert loss == pytest.approx(expected[best_epoch(expected) - 1]["val_loss"], abs=0.005)


def test_a_corrupt_checkpoint_is_not_resumed(examples, tmp_path):
    def train():
        return fit(small(epochs=1), examples, examples, Hardware("CPU", "float32"), tmp_path / "c", print)[1]

    first = train()
    assert train() == first
    next(tmp_path.glob("c/*/best.npz")).write_bytes(b"rot")
    assert [(epoch["loss"], epoch == first[0]) for epoch in train()] == [(first[0]["loss"], False)]


def test_mixed_precision_trains_and_gives_back_float32(examples, tmp_path):
    mixed = Hardware("CPU", "mixed_bfloat16")
    model, history, _ = fit(small(epochs=1), examples, examples, mixed, tmp_path / "c", lambda *_: None)
    assert {layer.compute_dtype for layer in model.layers} == {"float32"}
    assert history[0]["loss"] == pytest.approx(0.69, abs=0.1)


def test_precision_follows_the_hardware():
    assert [cpu_policy(flags) for flags in ("avx2 avx512f", "avx2 avx512_bf16")] == ["float32", "mixed_bfloat16"]
    assert [gpu_policy((major, 0)) for major in (6, 7, 9)] == ["float32", "mixed_float16", "mixed_bfloat16"]


def test_a_diverged_run_fails_loudly(examples, tmp_path):
    with pytest.raises(CxrflowError, match="diverged in epoch 1"):
        fit(small(learning_rate=1e30), examples, examples, choose_hardware(False), tmp_path / "c", lambda *_: None)


def test_classes_weigh_alike_and_an_unknown_target_weighs_nothing():
    assert balancing_weights(np.eye(2)[[0] * 95 + [1] * 5], False).sum(axis=0) == pytest.approx([50, 50], rel=1e-4)
    assert balancing_weights(np.array([[1, np.nan], [0, 1], [0, 0]]), True)[0, 1] == 0


def test_sgd_stops_early_and_l2_shrinks_the_weights_without_entering_the_reported_loss(examples, tmp_path):
    upside_down = replace(examples, targets=1 - examples.targets, weights=examples.weights[:, ::-1])

    def train(l2):
        settings = small(epochs=40, patience=2, optimizer="sgd", learning_rate=0.01, l2=l2)
        model, history, _ = fit(settings, examples, upside_down, Hardware("CPU", "float32"), tmp_path / str(l2), print)
        assert len(history) == best_epoch(history) + 2 < 40
        assert history[0]["loss"] == pytest.approx(0.69, abs=0.1)
        return np.linalg.norm(model.get_layer("conv3").kernel)

    assert train(2) < 0.95 * train(0)


TWO_DEVICES = """
import json, sys
from pathlib import Path
import tensorflow as tf
tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)
import keras
keras.layers.Dropout.call = lambda self, x, training=False: x  # Each replica would draw masks of its own.
from cxrflow.training.fit import fit
from cxrflow.training.hardware import spread_over
from tests.support.images import recipe
from tests.support.models import phantom_examples

folder = Path(sys.argv[1])
examples = phantom_examples(folder / "pixels")
train = {"epochs": 2, "batch_size": 16, "optimizer": "sgd", "learning_rate": 0.02}
settings = recipe(preprocess={"size": 32}, train=train)
found = []
for devices in ["CPU:0"], ["CPU:0", "CPU:1"]:
    hardware = spread_over(devices, "CPU", "float32")
    with hardware.scope():
        replicas = tf.distribute.get_strategy().num_replicas_in_sync
    model, history, _ = fit(settings, examples, examples, hardware, folder / str(replicas), lambda *_: None)
    biases = model.get_layer("dense").get_weights()[1].tolist()
    found.append([replicas, [epoch["val_loss"] for epoch in history], biases])
print(json.dumps(found))
"""


def test_two_devices_learn_what_one_does(tmp_path):
    one, two = json.loads(subprocess.check_output([sys.executable, "-c", TWO_DEVICES, tmp_path], cwd=ROOT))
    assert (one[0], two[0]) == (1, 2)
    assert two[1] == pytest.approx(one[1], abs=1e-4)
    assert np.abs(one[2]).max() > 1e-3
    assert two[2] == pytest.approx(one[2], abs=2e-5)


def test_a_recipe_that_requires_a_gpu_fails_without_one(examples, tmp_path):
    if choose_hardware(False).device != "CPU":
        pytest.skip("this machine has a GPU")
    for name in "cnn9", "resnet18":
        needy = recipe(network={"name": name}, train={"require_gpu": True})
        with pytest.raises(CxrflowError, match="finds no GPU"):
            place_network(needy, examples, examples, tmp_path, tmp_path, print)


def test_a_pass_has_no_tuning_thread_to_wait_for():
    batches = feed(lambda number: [np.full((2, 3), number)], 2, (3,))
    assert [batch.numpy().mean() for (batch,) in batches] == [0, 1]
    assert batches.options().autotune.enabled is False
