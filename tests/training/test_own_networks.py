"""Networks that are not in our table: ONNX models, a hub's backbones, and a user's Keras code."""

import json
import shutil

import numpy as np
import pytest
from onnx import TensorProto

from cxrflow.api.workspace import located_recipe
from cxrflow.errors import CxrflowError
from cxrflow.imaging.decode import DECODER
from cxrflow.imaging.phantom import phantom
from cxrflow.inference.bundle import NETWORK
from cxrflow.inference.predictor import Predictor
from cxrflow.inference.runtime import CompiledNetwork
from cxrflow.pipeline.own_networks import fetched, sent
from cxrflow.registry.versions import all_versions
from cxrflow.steps.train import Trained
from cxrflow.training import embedding
from cxrflow.training.network import untrained_export
from cxrflow.training.networks import located
from cxrflow.training.networks.building import build_features
from cxrflow.training.networks.weights import identity_of, pinned
from tests.support.images import class_folders, recipe, write, xray
from tests.support.models import QUICK, run_steps
from tests.support.onnx_models import SIZE, on_features, save_onnx

IMAGE = phantom(1, size=SIZE)
CELLS = IMAGE.reshape(8, 4, 8, 4).mean(axis=(1, 3)).ravel() / 255
IMAGENET = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None]
CODE = """
import pathlib
import keras
pathlib.Path(__file__).parents[1].joinpath("ran").touch()
def build(size):
    pixels = keras.Input((size, size, 3))
    return keras.Model(pixels, keras.layers.Conv2D(4, 3, activation="relu")(keras.layers.Rescaling(1 / 255)(pixels)))
def too_large():
    return keras.Sequential([keras.Input((64, 64, 1)), keras.layers.Flatten(), keras.layers.Dense(3)])
def no_model():
    return "resnet"
"""


def own(name, size=SIZE, **fields):
    return located(
        recipe(**{"network": {"name": str(name), **fields.pop("network", {})}, **fields}, preprocess={"size": size})
    )


def exported(asked, cache):
    folder, head = untrained_export(pinned(asked), cache)
    return CompiledNetwork(folder / NETWORK, asked.preprocess.size), head


@pytest.mark.parametrize(
    ("shape", "keys", "expected"),
    [
        (("n", 3, SIZE, SIZE), {}, (CELLS - IMAGENET[0]) / IMAGENET[1]),
        ((1, SIZE, SIZE, 3), {}, (CELLS - IMAGENET[0]) / IMAGENET[1]),
        (("n", 1, "h", "w"), {}, CELLS),
        ((8, 1, SIZE, SIZE), {"mean": 0.5, "std": 0.25}, (CELLS - 0.5) * 4),
    ],
)
def test_an_onnx_model_gets_its_pixels_in_its_own_layout_and_scale(tmp_path, shape, keys, expected):
    network, head = exported(own(save_onnx(tmp_path / "m.onnx", shape=shape), network=keys), tmp_path)
    np.testing.assert_allclose(network(IMAGE), expected.ravel(), atol=1e-4)
    assert head is None


def test_an_onnx_model_of_bytes_gets_the_pixels_as_they_are(tmp_path):
    network, _ = exported(own(save_onnx(tmp_path / "m.onnx", takes=TensorProto.UINT8)), tmp_path)
    np.testing.assert_allclose(network(IMAGE), np.tile(CELLS * 255, 3), atol=1e-3)


@pytest.mark.parametrize(
    ("outputs", "last", "classes"),
    [
        (2, None, ["a", "b"]),
        (3, "Softmax", ["a", "b", "c"]),
        (1, "Sigmoid", ["a", "b"]),
        (1, None, ["normal", "b"]),
        (2, "Softmax Identity", ["a", "b"]),
        (1, "Sigmoid Squeeze", ["a", "b"]),
    ],
)
def test_finished_logits_are_passed_on_as_they_are(tmp_path, outputs, last, classes):
    layer = np.random.default_rng(0).normal(size=(65, outputs))
    beside = {"save_as_external_data": True, "location": "m.onnx.data", "size_threshold": 0}
    model = save_onnx(tmp_path / "m.onnx", layer, (1, 1, SIZE, SIZE), last, **beside)
    network, head = exported(own(model, classes=classes), tmp_path)
    found, logits = head(network(IMAGE)[None])[0], CELLS @ layer[:-1] + layer[-1]
    if outputs == 1:  # The log-odds of the case, which is the class that is not normal.
        found = (found[1] - found[0]) if classes[0] == "normal" else (found[0] - found[1])
    np.testing.assert_allclose(found, logits, atol=1e-4)
    assert exported(own(model, classes=classes, network={"output": "features"}), tmp_path)[1] is None

    before = identity_of(own(model))
    (tmp_path / "m.onnx.data").write_bytes(bytes((tmp_path / "m.onnx.data").stat().st_size))
    assert identity_of(own(model)) != before


def test_a_network_that_cannot_work_is_refused_before_any_image_is_read(workspace, tmp_path):
    write(workspace.data / "own", class_folders(range(4)))
    write(tmp_path, {"text.onnx": "no model", "unknown/config.json": '{"architecture": "beit_base"}'})
    wrong = {
        "there is no file": {"name": "absent.onnx"},
        "there is no network": {"name": "absent/folder"},
        "there is no module absent": {"name": "absent.nets:build"},
        "has no function absent": {"name": "json:absent"},
        "text.onnx is not an ONNX model": {"name": tmp_path / "text.onnx"},
        "set preprocess.size=64": {"name": save_onnx(tmp_path / "a.onnx", shape=(1, 3, 64, 64))},
        r"must take \(batch, 1 or 3": {"name": save_onnx(tmp_path / "b.onnx", shape=(1, 5, SIZE, SIZE))},
        "gives 192 for 2 classes": {"name": save_onnx(tmp_path / "c.onnx"), "output": "logits"},
        "gives whole numbers": {"name": save_onnx(tmp_path / "d.onnx", last="ArgMax")},
        "cannot be tuned": {"name": tmp_path / "c.onnx", "tune": 1},
        "takes no mean": {"name": "cnn9", "mean": 0.5},
        "KerasHub cannot .*beit_base.*exported to ONNX": {"name": tmp_path / "unknown"},
    }
    for cause, network in wrong.items():
        with pytest.raises(CxrflowError, match=cause):
            run_steps(workspace, own(network.pop("name"), network=network), tmp_path / "out", ["ingest"])
    assert not list(workspace.cache.glob("decoder-*"))


def test_an_onnx_model_is_judged_registered_and_said_to_be_of_unknown_origin(tracked, tmp_path):
    write(tracked.data / "own", class_folders(range(200)))
    fields = recipe(**on_features(tmp_path)).model_dump(mode="json", exclude_unset=True)
    fields["network"]["name"] = "cells.onnx"  # Beside the recipe, and not in the current folder.
    asked = located_recipe(write(tmp_path, {"mine.yaml": json.dumps(fields)}) / "mine.yaml")
    run_steps(tracked, asked, tmp_path / "out")
    (version,) = all_versions(tracked)
    assert version.metrics["roc_auc"] > 0.9
    for text in version.tags["about"], (tmp_path / "out/evaluate/card.html").read_text():
        assert "what that learned from is unknown" in text
    assert Predictor(tmp_path / "out/train/bundle").predict(xray(900, opacity=True))["label"] == "opacity"


def test_a_recipes_code_runs_only_in_training_and_stays_out_of_the_bundle(tracked, tmp_path):
    write(tracked.data / "own", class_folders(range(100)))
    write(tmp_path, {"my_study/__init__.py": "", "my_study/nets.py": CODE})
    asked = located(recipe(**QUICK, network={"name": "my_study.nets:build", "precision": "float32"}), tmp_path)
    run_steps(tracked, asked, tmp_path / "out", ["ingest", "validate", "preprocess"])
    assert not (tmp_path / "ran").exists()
    before = identity_of(asked)
    run_steps(tracked, asked, tmp_path / "out", ["train"])
    assert (tmp_path / "ran").exists()
    assert len(Trained.read(tmp_path / "out/train").history) == 1
    assert identity_of(asked) == before
    assert {file.suffix for file in (tmp_path / "out/train/bundle").iterdir()} == {
        ".json",
        ".xml",
        ".bin",
        ".npy",
        ".npz",
    }

    for function, cause in ("too_large", r"must take \(batch, 32, 32"), ("no_model", "returned str"):
        with pytest.raises(CxrflowError, match=cause):
            build_features(located(recipe(**QUICK, network={"name": f"my_study.nets:{function}"}), tmp_path))
    write(tmp_path, {"my_study/nets.py": CODE + "# Edited."})
    assert identity_of(asked) != before


@pytest.fixture
def preset(tmp_path):
    """A small vision transformer, as KerasHub saves one, with scaling of its own."""
    import keras
    import keras_hub

    keras.utils.set_random_seed(0)
    backbone = keras_hub.models.ViTBackbone((SIZE, SIZE, 3), 8, 1, 2, 16, 16)
    backbone.save_to_preset(tmp_path / "vit")
    keras_hub.layers.ViTImageConverter(scale=[0.02] * 3, offset=[-1.0, -2.0, -3.0]).save_to_preset(tmp_path / "vit")
    return tmp_path / "vit", backbone


def test_a_folders_backbone_is_scaled_and_pooled_as_its_own_config_says(tmp_path, preset):
    folder, backbone = preset
    class_token = backbone(IMAGE[None, ..., None] * np.float32(0.02) - np.float32([1, 2, 3]))[0, 0]
    np.testing.assert_allclose(exported(own(folder), tmp_path)[0](IMAGE), class_token, atol=1e-4)


def test_what_the_keras_embedder_trains_is_served_alike_or_made_again(tracked, tmp_path, preset, monkeypatch):
    """As on a GPU, but with Keras on the CPU."""
    write(tracked.data / "own", class_folders(range(200)))
    asked = recipe(**QUICK, network={"name": str(preset[0]), "precision": "float32"}, head={"copies": 1})

    def trained():
        shutil.rmtree(tracked.cache / f"decoder-{DECODER}", ignore_errors=True)
        run_steps(tracked, asked, tmp_path / "out", ["ingest", "validate", "preprocess", "train"])
        served = Predictor(tmp_path / "out/train/bundle")
        answers = [served.predict(xray(n, opacity=n % 2))["probabilities"]["opacity"] for n in range(900, 910)]
        return Trained.read(tmp_path / "out/train").lineage["trained_on"], answers

    _, expected = trained()
    monkeypatch.setattr(embedding, "has_gpu", lambda: True)
    assert trained() == ("GPU, float32", pytest.approx(expected, abs=0.005))
    right = embedding.KerasEmbedder.__call__
    monkeypatch.setattr(embedding.KerasEmbedder, "__call__", lambda self, pixels: right(self, pixels) * 1.05)
    assert trained() == ("CPU, float32", expected)


@pytest.mark.servers
def test_a_hubs_backbone_gives_the_features_of_the_same_weights_in_our_table(tmp_path):
    ours, theirs = (build_features(pinned(own(name))) for name in ("resnet18", "hf://timm/resnet18.a1_in1k"))
    pixels = IMAGE[None, ..., None].astype("f4")
    np.testing.assert_allclose(theirs(pixels), ours(pixels), atol=1e-5)


@pytest.mark.servers
def test_a_pod_gets_the_files_that_were_sent_and_no_others(workspace, s3, tmp_path, monkeypatch):
    s3.create_bucket(Bucket="own-networks")
    monkeypatch.setenv("CXRFLOW_DATA_REMOTE", "s3://own-networks/data")
    laptop, pod = (type(workspace).open(tmp_path / name) for name in ("laptop", "pod"))
    write(tmp_path / "files", {"sent_study/__init__.py": "", "sent_study/nets.py": CODE})
    for name in save_onnx(tmp_path / "files/m.onnx").name, "sent_study.nets:build":
        asked = located(recipe(network={"name": name}), tmp_path / "files")
        travelling = sent(laptop, asked)
        assert str(tmp_path) not in travelling.model_dump_json()
        arrived = fetched(pod, travelling)
        assert str(pod.cache) in arrived.model_dump_json()
        assert identity_of(arrived) == identity_of(asked)

    write(tmp_path / "files", {"sent_study/nets.py": CODE + "# Edited."})
    other = shutil.make_archive(tmp_path / "other", "zip", tmp_path / "files", "sent_study")
    s3.upload_file(other, "own-networks", f"data/networks/{travelling.network.code.removeprefix('remote://')}.zip")
    with pytest.raises(CxrflowError, match="is not what was sent"):
        fetched(pod, travelling)
