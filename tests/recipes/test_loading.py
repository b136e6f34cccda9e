import shutil
from itertools import pairwise

import pytest

from cxrflow.errors import CxrflowError
from cxrflow.recipes.loading import builtin_names, load_recipe, locate
from cxrflow.training.networks import check_network
from tests.support.images import write

MINIMAL = "model: m\nclasses: [COVID, No Finding]\nsources: [{name: own}]\n"
ALIASES = "a: &a [x]\n" + "".join(f"{b}: &{b} [{f'*{a}, ' * 10}]\n" for a, b in pairwise("abcdefghi"))


@pytest.mark.parametrize("name", builtin_names())
def test_built_in_recipes_load(name):
    recipe = load_recipe(name)
    check_network(recipe)
    assert recipe.name == name
    assert not recipe.public_data  # People copy these, and point them at their own patients.


def test_a_file_saved_by_windows_reads_the_same(tmp_path):
    for encoding in "utf-8", "utf-8-sig", "utf-16":
        (tmp_path / "mine.yaml").write_text(MINIMAL, encoding, newline="\r\n")
        recipe = load_recipe(str(tmp_path / "mine.yaml"))
        assert (recipe.name, recipe.classes) == ("mine", ("covid-19", "normal"))


def test_changes_keep_their_neighbours(tmp_path):
    recipe = load_recipe("covid-cnn9", changes=["train.epochs=15", "train.learning_rate=1e-4"])
    assert (recipe.train.epochs, recipe.train.learning_rate, recipe.train.augment.zoom) == (15, 0.0001, 0.2)
    (tmp_path / "mine.yaml").write_text(MINIMAL)
    floors = load_recipe(str(tmp_path / "mine.yaml"), changes=["gate.floors.sensitivity=0.9"]).gate.floors
    assert floors == {"balanced_accuracy": 0.8, "sensitivity": 0.9, "specificity": 0.7}


def test_own_sources_replace_the_training_ones_and_are_not_taken_for_public(tmp_path):
    sources = load_recipe("covid", ["ward"]).sources
    assert [(source.name, source.external) for source in sources] == [("ward", False), ("actualmed", True)]
    public = str(write(tmp_path, {"mine.yaml": MINIMAL + "public_data: true"}) / "mine.yaml")
    assert load_recipe(public).public_data
    assert not load_recipe(public, ["ward"]).public_data
    assert not load_recipe(public, changes=["sources=[{name: ward}]"]).public_data


def test_a_chosen_source_keeps_what_the_recipe_says_of_it(tmp_path):
    text = MINIMAL.replace("own}", "own}, {name: north, patient_ids: north, views: [PA], optional: true}")
    (north,) = load_recipe(str(write(tmp_path, {"mine.yaml": text}) / "mine.yaml"), ["north"]).sources
    assert (north.patient_ids, north.views, north.optional) == ("north", ("PA",), False)


@pytest.mark.parametrize("name", builtin_names())
def test_a_copy_of_a_built_in_recipe_goes_by_its_own_name(tmp_path, name):
    assert load_recipe(str(shutil.copy(locate(name), tmp_path / "mine.yaml"))).name == "mine"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (MINIMAL + "train: {epoch: 3}", "unknown key train.epoch"),
        (MINIMAL + "train: {epochs: 0}", "train.epochs"),
        (MINIMAL + "model: again", "line 4: model is given twice"),
        (MINIMAL + "labels: {viral: flu}", "flu is not one of the classes"),
        (MINIMAL.replace("No Finding", "Covid-19"), "covid-19 is listed twice"),
        (MINIMAL.replace("own", "../own"), "sources.0.name"),
        (MINIMAL.replace("own", "own, external: true"), "nothing to train on"),
        (MINIMAL + ALIASES + "? *i\n: 1", "aliases stand for more"),
        (MINIMAL + ALIASES + "split: {test_from: *i}", "aliases stand for more"),
        (MINIMAL + ALIASES.replace("[", "{<<: [").replace("]", "]}").replace("x", "{}"), "aliases stand for more"),
        (MINIMAL + "train: &a {augment: *a}", "aliases stand for more"),
        (MINIMAL + "? [a]\n: 1", "line 4: a key is a name"),
        (MINIMAL + "multi_label: !!bool maybe", "line 4: 'maybe' is not a valid bool"),
        (MINIMAL + "description: !!timestamp soon", "not a valid timestamp"),
        (MINIMAL + "description: !!int ''", "not a valid int"),
        (MINIMAL + "description: !!float ''", "not a valid float"),
        (MINIMAL + "train: !!map [a]", "cannot have the tag !!map"),
        (MINIMAL + "train: !!set {a, b}", "cannot have the tag !!set"),
        (MINIMAL + "train: !!python/name:os.getcwd", "cannot have the tag"),
        ("just words", "not a recipe"),
        ("[" * 5000, "not readable"),
        ("#" * 70_000, "over 64 KiB"),
    ],
    ids=lambda value: value[-25:],
)
def test_a_wrong_recipe_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(CxrflowError, match=cause):
        load_recipe(str(tmp_path / "mine.yaml"))


def test_an_alias_may_repeat_a_setting(tmp_path):
    text = MINIMAL.replace("{name: own}", "&own {name: own, views: [PA]}, {<<: *own, name: north}")
    sources = load_recipe(str(write(tmp_path, {"mine.yaml": text}) / "mine.yaml")).sources
    assert [(source.name, source.views) for source in sources] == [("own", ("PA",)), ("north", ("PA",))]


def test_a_recipe_extends_a_built_in_one_key_by_key(tmp_path):
    path = tmp_path / "mine.yaml"
    path.write_text("extends: findings-cnn-sgd\ntrain: {augment: {flip: false}}")
    mine = load_recipe(str(path))
    assert (mine.name, mine.model, mine.train.optimizer, mine.train.patience) == ("mine", "findings-24", "sgd", 10)
    assert (mine.train.augment.flip, mine.train.augment.rotate) == (False, 10)
    path.write_text(f"extends: {path}")
    with pytest.raises(CxrflowError, match="extends takes a built-in recipe"):
        load_recipe(str(path))
