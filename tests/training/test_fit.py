import numpy as np
import pytest

from cxrflow.data.store import Store
from cxrflow.errors import CxrflowError
from cxrflow.imaging.phantom import phantom
from cxrflow.inference.predictor import Scorer
from cxrflow.recipes.loading import load_recipe
from cxrflow.training.batches import Examples, balancing_weights
from cxrflow.training.export import export
from cxrflow.training.fit import best_epoch, fit
from cxrflow.training.frozen import embed, place_backbone
from cxrflow.training.hardware import Hardware, choose_hardware, cpu_policy, gpu_policy
from cxrflow.training.heads import fit_head
from cxrflow.training.networks import build_classifier, build_features
from tests.support.images import recipe


@pytest.fixture
def examples(tmp_path):
    store = Store(tmp_path / "pixels", (32, 32))
    store.add({str(n): phantom(n, opacity=n % 2 == 0, size=32) for n in range(32)})
    return Examples(store, [str(n) for n in range(32)], np.eye(2, dtype="f4")[np.arange(32) % 2], ["own"] * 32)


def small(**train):
    return recipe(preprocess={"size": 32}, train={"batch_size": 16, "augment": {"zoom": 0.2, "flip": True}, **train})


def test_the_first_papers_network_has_its_parameter_count():
    assert build_classifier(load_recipe("covid-cnn9")).count_params() == 5_668_097


def test_a_killed_run_resumes_and_ends_as_an_undisturbed_one(examples, tmp_path):
    def train(folder, on_epoch=lambda *_: None):
        return fit(small(epochs=3), examples, examples, choose_hardware(False), tmp_path / folder, on_epoch)

    def kill(number, _):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train("killed", kill)
    (first,) = (tmp_path / "killed").glob("epoch-*/history.json")
    recorded = first.read_text()
    (resumed, history), (whole, expected) = train("killed"), train("whole")
    assert repr(history[0]["seconds"]) in recorded  # The first epoch was not trained again.
    assert [epoch["loss"] for epoch in history] == [epoch["loss"] for epoch in expected]
    for ours, theirs in zip(resumed.get_weights(), whole.get_weights(), strict=True):
        np.testing.assert_array_equal(ours, theirs)

    export(whole, tmp_path / "network.xml")
    logits = Scorer(tmp_path, 32).many(examples.pixels, range(32), "")
    loss = np.mean(np.logaddexp(*logits.T) - logits[examples.targets == 1])
    assert loss == pytest.approx(expected[best_epoch(expected) - 1]["val_loss"], abs=0.005)


def test_mixed_precision_trains_and_gives_back_float32(examples, tmp_path):
    mixed = Hardware("CPU", "mixed_bfloat16", choose_hardware(False).strategy)
    model, history = fit(small(epochs=1), examples, examples, mixed, tmp_path / "c", lambda *_: None)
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


@pytest.mark.parametrize("multi_label", [False, True])
def test_a_head_learns_three_classes(examples, multi_label):
    random = np.random.default_rng(0)
    targets = np.eye(3, dtype="f4")[random.integers(3, size=300)]
    features = (50 + 9 * random.normal(6 * targets)).astype("f4")
    split = Examples(examples.store, [], targets, ["a"] * 200 + ["b"] * 100)
    head = fit_head([features, features], split, split, multi_label)
    logits = features @ head[:-1] + head[-1]
    assert np.mean(((logits > 0) if multi_label else logits == logits.max(1, keepdims=True)) == targets) > 0.98


def test_weights_that_cannot_be_had_are_an_error(tmp_path):
    for weights, cause in (tmp_path / "absent", "neither a folder"), (tmp_path, "cannot be had"):
        with pytest.raises(CxrflowError, match=cause):
            build_features(recipe(network={"name": "resnet18", "weights": str(weights)}))


@pytest.mark.servers
@pytest.mark.parametrize("name", ["resnet18", "densenet121"])
def test_a_hub_backbone_exports_with_the_same_features_and_embeds_each_image_once(examples, tmp_path, name):
    frozen = recipe(preprocess={"size": 32}, network={"name": name})
    place_backbone(frozen, tmp_path / "bundle", tmp_path / "cache")
    (features,), new = embed(frozen, tmp_path / "bundle", tmp_path / "cache", [examples])
    expected = build_features(frozen)(examples.store.read(examples.hashes)[..., None].astype("f4"))
    np.testing.assert_allclose(features, expected, atol=0.002)
    place_backbone(frozen, tmp_path / "again", tmp_path / "cache")
    assert (new, embed(frozen, tmp_path / "again", tmp_path / "cache", [examples])[1]) == (32, 0)
