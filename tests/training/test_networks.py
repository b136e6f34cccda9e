import shutil

import keras
import keras_hub
import numpy as np
import pytest
from huggingface_hub import snapshot_download

from cxrflow.errors import CxrflowError
from cxrflow.inference.bundle import NETWORK
from cxrflow.inference.runtime import CompiledNetwork
from cxrflow.recipes.loading import builtin_names, load_recipe
from cxrflow.training import fit
from cxrflow.training.network import place_network
from cxrflow.training.networks import NETWORKS, check_network
from cxrflow.training.networks.building import build_classifier, build_features
from tests.support.images import recipe
from tests.support.models import phantom_examples

# Networks that share a module are built alike, so each module is walked with the first that names it.
MODULES = {design.module: name for name, design in reversed(NETWORKS.items())}


def weights_for(name, folder):
    """A local folder, as on a cluster without internet."""
    if name == "xception":  # A small one with random weights: the hub's is not needed to show that it fits.
        keras_hub.models.XceptionBackbone(
            [[8, 8], [16, 16], [16, 16, 16], [24, 24], [32, 32]], [False, True, False, True, False]
        ).save_to_preset(folder)
        return str(folder)
    hub = NETWORKS[name].weights.removeprefix("hf://")
    return str(shutil.copytree(snapshot_download(hub, allow_patterns=["*.json", "*.safetensors"]), folder))


@pytest.mark.servers
@pytest.mark.parametrize("name", MODULES.values())
def test_each_network_builds_learns_exports_and_gives_the_same_answers(tmp_path, monkeypatch, name):
    design, fitted, real_fit = NETWORKS[name], [], fit.fit
    network = {"name": name} | ({"weights": weights_for(name, tmp_path / "w"), "tune": 2} if design.weights else {})
    chosen = recipe(network=network, preprocess={"size": design.smallest}, train={"epochs": 1})
    examples = phantom_examples(tmp_path / "pixels", 4, design.smallest)
    monkeypatch.setattr(fit, "fit", lambda *arguments: fitted.append(real_fit(*arguments)) or fitted[0])
    placed = place_network(chosen, examples, examples, tmp_path, tmp_path / "cache", print)

    trained, images = fitted[0][0], examples.store.read(examples.hashes)
    reloaded = CompiledNetwork(tmp_path / NETWORK, design.smallest)
    logits = placed.head(np.stack([reloaded(image) for image in images]))[:, :1]
    np.testing.assert_allclose(logits, trained(images[..., None].astype("f4")), rtol=1e-3, atol=1e-3)

    keras.utils.set_random_seed(chosen.train.seed)
    pairs = zip(trained.get_weights(), build_classifier(chosen).get_weights(), strict=True)
    changed = sum(not np.array_equal(*pair) for pair in pairs)
    assert changed == 2 + 2 if design.weights else changed > 8  # The output layer has two arrays.


@pytest.mark.servers
def test_mobilenetv2_with_its_published_classifier_names_plain_pictures():
    """The weights are mapped by our own code, and a wrong mapping would still give features."""
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    saved = load_file(hf_hub_download("timm/mobilenetv2_100.ra_in1k", "model.safetensors"))
    board = (np.indices((224, 224)) // 28).sum(axis=0) % 2 * 255
    features = build_features(recipe(network={"name": "mobilenetv2"}))(board[None, ..., None].astype("f4"))
    logits = saved["classifier.weight"] @ np.asarray(features)[0] + saved["classifier.bias"]
    assert 918 in np.argsort(-logits)[:3]  # ImageNet's crossword puzzle.


def test_the_papers_networks_have_their_shapes():
    assert build_classifier(load_recipe("covid-cnn9")).count_params() == 5_668_097
    assert build_features(load_recipe("pneumonia-covirnet")).output_shape == (None, 512)
    assert build_classifier(load_recipe("findings-cnn-sgd")).output_shape == (None, 24)


@pytest.mark.parametrize("name", ["resnet101", "mobilenetv2", "xception", "dinov2-small"])
def test_weights_that_cannot_be_had_are_an_error(tmp_path, name):
    for weights, cause in (tmp_path / "absent", "neither a folder"), (tmp_path, "cannot be had"):
        with pytest.raises(CxrflowError, match=cause):
            build_features(recipe(network={"name": name, "weights": str(weights)}))


def test_names_are_checked_before_any_work():
    for name in builtin_names():
        check_network(load_recipe(name))
    wrong = {"no network": {"name": "vgg"}, "not pretrained": {"tune": 1}, "size of 75": {"name": "covirnet"}}
    for cause, network in wrong.items():
        with pytest.raises(CxrflowError, match=cause):
            check_network(recipe(network=network, preprocess={"size": 64}))
