import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from cxrflow.api.workspace import Workspace
from cxrflow.errors import CxrflowError
from cxrflow.registry.champions import record_champion, standing
from cxrflow.registry.connection import connect
from cxrflow.registry.promotion import promote, rollback
from cxrflow.registry.runs import Run
from cxrflow.registry.versions import Reference, find, require
from tests.support.images import class_folders, recipe, write
from tests.support.models import add_version, altered, set_champion


@pytest.fixture
def add(tracked):
    with connect(tracked) as client:
        client.create_registered_model("m")
    return lambda **tags: client.create_model_version("m", "x", tags={"gate": "passed", "classes": '["a", "b"]'} | tags)


def champion(workspace):
    return require(workspace, Reference("m"))


@pytest.mark.parametrize(
    ("tags", "cause"),
    [
        ({"gate": "failed", "gate_reason": "why"}, r"failed the gate \(why\)"),
        ({"classes": '["a", "c"]'}, "changes the set"),
    ],
)
def test_a_failed_version_or_new_classes_need_force(tracked, add, tags, cause):
    add(), add(classes='["b", "a"]'), add(**tags)
    promote(tracked, "m", 1), promote(tracked, "m", 2)
    with pytest.raises(CxrflowError, match=cause):
        promote(tracked, "m", 3)
    assert (champion(tracked).number, "override" in champion(tracked).tags) == (2, False)
    promote(tracked, "m", 3, force=True)
    assert (champion(tracked).number, champion(tracked).tags["override"]) == (3, "true")


def test_a_champion_that_endpoints_refuse_is_no_bar_to_rolling_back(tracked, add):
    add(), add(classes='["a", "c"]', changes_classes="true")
    promote(tracked, "m", 1)
    set_champion(tracked, "m", 2)
    assert rollback(tracked, "m") == 1
    assert "override" not in champion(tracked).tags


def test_force_overrides_the_refusal_of_a_champion_set_in_the_ui(tracked, add):
    add(), add(classes='["a", "c"]')
    promote(tracked, "m", 1)
    set_champion(tracked, "m", 2)
    promote(tracked, "m", 2, force=True)
    assert champion(tracked).tags["override"] == "true"


def test_rollback_walks_back_through_champions_set_here_and_in_the_ui(tracked, add):
    for _ in range(4):
        add()
    promote(tracked, "m", 2)
    set_champion(tracked, "m", 1)
    record_champion(tracked, "m")  # As every run does.
    set_champion(tracked, "m", 4)
    assert [rollback(tracked, "m"), rollback(tracked, "m")] == [1, 2]
    with pytest.raises(CxrflowError, match="--to VERSION"):
        rollback(tracked, "m")
    assert rollback(tracked, "m", to=3) == champion(tracked).number == 3


@pytest.mark.parametrize("value", ["off", "n", "disabled", "pending", "", "false", "true?"])
def test_only_a_clear_yes_is_an_override(tracked, add, value):
    add(gate="failed", override=value), add(gate="failed", override=" Yes ")
    with pytest.raises(CxrflowError, match="failed the gate"):
        promote(tracked, "m", 1)
    promote(tracked, "m", 2)


def test_a_champion_that_was_refused_is_not_one_to_go_back_to(tracked, add):
    add(), add(), add(gate="failed"), add()
    promote(tracked, "m", 1)
    set_champion(tracked, "m", 3)
    record_champion(tracked, "m")  # As every run does.
    set_champion(tracked, "m", 4)
    assert rollback(tracked, "m") == 1


def test_rollback_never_goes_forward_to_what_was_abandoned(tracked, add):
    for number in range(1, 5):
        add()
        promote(tracked, "m", number)
    assert [rollback(tracked, "m", to=2), rollback(tracked, "m")] == [2, 1]
    with pytest.raises(CxrflowError, match="no earlier champion"):
        rollback(tracked, "m")


@pytest.mark.parametrize("edited", ["", "one, two", "7", '{"a": 1}', '["x", null, 99, -1, 1.5]'])
def test_no_edit_of_a_tag_breaks_promotion(tracked, add, edited):
    add(), add()
    promote(tracked, "m", 1)
    with connect(tracked) as client:
        client.set_registered_model_tag("m", "champions", edited)
        client.set_model_version_tag("m", "1", "metrics", edited)
    promote(tracked, "m", 2)
    assert (rollback(tracked, "m"), champion(tracked).headline) == (1, "")


def test_an_edited_tag_does_not_stop_a_check_of_the_data(tracked, add):
    add()
    with connect(tracked) as client:
        client.set_registered_model_tag("m", "champions", "one, two")
    write(tracked.data / "own", class_folders(range(80)))
    assert Workspace(tracked.root).check(recipe(model="m", checks={"min_per_class": 1})).ok


def test_promotions_at_the_same_moment_are_all_on_record(tracked, add):
    numbers, start = range(1, 7), threading.Barrier(6)
    for _ in numbers:
        add()

    def at_once(number):
        start.wait()
        promote(tracked, "m", number)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(at_once, numbers))
    assert sorted([champion(tracked).number, *(rollback(tracked, "m") for _ in range(5))]) == [*numbers]


def test_the_server_records_an_alias_that_moves_in_the_ui(remote):
    with connect(remote) as client:
        client.create_registered_model("moved")
        for gate in "passed", "passed", "failed", "passed", "failed":
            client.create_model_version("moved", "s3://none/x", tags={"gate": gate, "classes": '["a", "b"]'})
        for number in 1, 2, 3, 5:
            set_champion(remote, "moved", number)
        client.set_model_version_tag("moved", "5", "override", "true")
        set_champion(remote, "moved", 4)
    assert standing(remote, "moved").record == [4, 5, 2, 1]


def test_rollback_passes_over_a_bundle_that_no_endpoint_could_load(tracked, bundle, tmp_path):
    for folder in bundle, altered(bundle, tmp_path / "wrong", golden=[[0, 0]] * 4), bundle:
        promote(tracked, "m", add_version(tracked, "m", folder).number)
    assert rollback(tracked, "m") == 1


def test_what_is_not_there(tracked, add):
    assert [find(tracked, Reference.parse(text)) for text in ("m", "m@other", "m/7", "absent")] == [None] * 4
    assert Run(tracked, "0" * 32).parameter("gate.primary") is None
    with pytest.raises(CxrflowError, match="there is no m/7"):
        promote(tracked, "m", 7)
    with pytest.raises(CxrflowError, match="there is no model absent"):
        rollback(tracked, "absent")
