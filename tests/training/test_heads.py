import numpy as np
import pytest
from scipy.special import softmax

from cxrflow.inference.heads import Layers, load_head, save_head
from cxrflow.training.examples import head_weights
from cxrflow.training.heads import Table, as_layers, as_trees, fit_estimator, fit_head, refit_output
from tests.support.images import recipe

KINDS = ["logistic", "mlp", "boosting", "bagging", "forest"]


def table(seed, present=(0, 1, 2), count=150):
    """Features 5, 6 and 7 tell the classes. The other nine are noise."""
    random = np.random.default_rng(seed)
    targets = np.eye(3, dtype="f4")[random.choice(present, count)]
    features = random.normal(size=(count, 12))
    features[:, 5:8] += 6 * targets
    return Table(
        (50 + 9 * features).astype("f4"), targets, head_weights(targets, random.choice(["a", "b"], count), False)
    )


@pytest.mark.parametrize("present", [(0, 1, 2), (0, 2)])
@pytest.mark.parametrize("kind", KINDS[1:])
def test_a_saved_head_gives_what_scikit_learn_gives(tmp_path, kind, present):
    estimator = fit_estimator(kind, *table(0, present).sample(), 0)
    head = Layers(tuple(as_layers(estimator, 3))) if kind == "mlp" else as_trees(estimator, np.arange(12), 3)
    save_head(head, tmp_path / "head.npz")
    unseen = table(1).features
    logits = load_head(tmp_path / "head.npz")(unseen)
    found = np.exp(logits[:, present]) - 0.005 if kind in ("bagging", "forest") else softmax(logits[:, present], axis=1)
    np.testing.assert_allclose(found, estimator.predict_proba(unseen), atol=1e-4)
    assert set(logits.argmax(axis=1)) == set(present)


@pytest.mark.parametrize("kind", KINDS)
def test_a_head_uses_only_the_features_that_shap_ranks_first(tmp_path, kind):
    head = fit_head(
        recipe(classes=["$a^$", "b", "c"], head={"kind": kind, "features": 3}), table(0), table(1), tmp_path
    )
    test = table(2)
    assert np.mean(head(test.features).argmax(axis=1) == test.targets.argmax(axis=1)) > 0.95
    spoiled = test.features.copy()
    spoiled[:, [*range(5), *range(8, 12)]] = 1e4
    np.testing.assert_array_equal(head(spoiled), head(test.features))
    assert {path.name for path in tmp_path.iterdir()} == {"shap-importance.png", "shap-summary.png"}


def test_a_source_that_lacks_a_class_does_not_rule_it_out_by_its_look(tmp_path):
    """Adults lend `covid` against `normal`, and children the rest. Feature 0 shows disease, 1 youth, 2 a virus."""
    classes, random = ["covid", "normal", "bacterial", "viral"], np.random.default_rng(0)

    def patients(*kinds):
        label, youth = np.repeat(kinds, 200, axis=0).T
        features = random.normal(size=(len(label), 6))
        features[:, :3] += np.column_stack([3 * (label != 1), 8 * youth, 4 * (label == 3)])
        targets = np.eye(4)[label.astype(int)]
        return Table(features, targets, targets, np.where(label > 1, 0.5, 1))

    seen = [(0, 0), (1, 0), (1, 1), (2, 1), (3, 1)]
    head = fit_head(recipe(classes=classes), patients(*seen), patients(*seen), tmp_path)
    test = patients(*seen)
    assert np.mean(head(test.features).argmax(axis=1) == test.targets.argmax(axis=1)) > 0.9
    # Whether a patient is ill does not depend on a look that both sides of every contrast share.
    adults, children = (head(patients((0, youth)).features) for youth in (0, 1))
    for logits in adults, children:
        assert np.mean(logits.argmax(axis=1) == 1) < 0.12
    assert np.mean(children[:, 1]) == pytest.approx(np.mean(adults[:, 1]), abs=0.5)


def test_an_unknown_finding_is_not_learned_as_absent(tmp_path):
    def findings(of):
        return Table(of.features, of.targets, head_weights(of.targets, np.zeros(len(of.targets)), True))

    train, test = table(0, count=300), table(2)
    cases = np.flatnonzero(train.targets[:, 0] == 1)
    train.targets[cases[10:], 0] = np.nan
    train.targets[:, 2] = 0
    head = fit_head(recipe(classes=["a", "b", "c"], multi_label=True), findings(train), findings(table(1)), tmp_path)
    called = head(test.features) > 0
    assert np.mean(called[:, :2] == test.targets[:, :2]) > 0.98
    assert not called[:, 2].any()


@pytest.mark.parametrize("outputs", [1, 3])
def test_a_refitted_output_layer_gives_the_exact_logits_from_distorted_features(outputs):
    random = np.random.default_rng(0)
    output, exact = Layers((random.normal(size=(13, outputs)),)), random.normal(size=(300, 12))
    rounded = exact * random.uniform(0.5, 1.5, 12) + 0.4
    refitted = refit_output(output, exact[:200], rounded[:200])
    assert np.abs(output(rounded) - output(exact)).max() > 1
    assert refitted(rounded[200:]) == pytest.approx(output(exact[200:]), abs=0.01)
