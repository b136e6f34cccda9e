"""What the pages say is served, through every way that it can change. tests/cli/test_ui.py has them in a browser."""

import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import pytest

from cxrflow.registry.connection import connect
from cxrflow.registry.description import set_monitoring
from cxrflow.registry.faults import by_loading_all_but
from cxrflow.registry.pages import listed_versions, update_pages
from cxrflow.registry.promotion import promote, rollback, served_version
from cxrflow.registry.runs import Run
from tests.support.commands import cxrflow
from tests.support.models import add_version, altered, set_champion


def says(home, name, number=None):
    with connect(home) as client:
        found = client.get_model_version(name, str(number)) if number else client.get_registered_model(name)
    return re.sub("<!--.*?-->", "", found.description or "")


def marks(home, name):
    """The tags `served` and `refused`: of the model, under 0, and of each version that has one."""
    with connect(home) as client:
        every = {int(version.version): version for version in client.search_model_versions(f"name = '{name}'")}
        every[0] = client.get_registered_model(name)
    found = {at: {key: of.tags[key] for key in ("served", "refused") if key in of.tags} for at, of in every.items()}
    return {at: tags for at, tags in found.items() if tags}


def serving(number):
    return {0: {"served": f"version {number}"}, number: {"served": "yes"}}


def test_the_server_follows_aliases_overrides_and_deletions(remote, bundle):
    name = "followed"
    for gate in "passed", "failed", "passed":
        add_version(remote, name, bundle, gate=gate, gate_reason="too low")
    assert says(remote, name).startswith("**No version is served.** There is no champion. Endpoints serve nothing.")
    assert says(remote, name, 2).startswith("**Not served.** Needs an override, as it failed the gate")
    set_champion(remote, name, 1)
    assert marks(remote, name) == serving(1)
    set_champion(remote, name, 2)
    refused = {
        0: {"served": "version 1", "refused": "version 2"},
        1: {"served": "yes"},
        2: {"refused": "failed the gate"},
    }
    assert marks(remote, name) == refused
    assert "followed/2 failed the gate (too low). Endpoints serve version 1 in its place." in says(remote, name)
    assert says(remote, name, 1).startswith("**Served.** It stands in for the champion, version 2")
    with connect(remote) as client:
        client.set_model_version_tag(name, "2", "override", "true")
        assert marks(remote, name) == serving(2)
        assert "Needs an override" not in says(remote, name, 2)
        assert "its tag override allows it" in says(remote, name, 2)
        client.delete_model_version_tag(name, "2", "override")
        assert marks(remote, name) == refused

        client.delete_registered_model_alias(name, "champion")
        assert marks(remote, name) == {0: {"served": "nothing"}}
        assert "An endpoint that has version 1 keeps it, and a new one serves nothing." in says(remote, name)
        set_champion(remote, name, 3)
        client.copy_model_version(f"models:/{name}/3", "copied")  # The UI's "Promote model".
        assert (marks(remote, name), marks(remote, "copied")) == (serving(3), {0: {"served": "nothing"}})
        client.delete_model_version(name, "3")
        assert "version 3, which has been deleted, keeps it" in says(remote, name)


def test_the_server_finds_a_damaged_bundle_and_sees_it_restored(remote, mlflow, bundle):
    name = "damaged"
    _, second = add_version(remote, name, bundle), add_version(remote, name, bundle)
    head = next((mlflow.folder / "artifacts").glob(f"*/{second.run_id}/artifacts/model/data/bundle/head.npz"))
    whole = head.read_bytes()
    head.write_bytes(whole[:-1])
    set_champion(remote, name, 1), set_champion(remote, name, 2)
    assert marks(remote, name)[2] == {"refused": "has a broken bundle"}
    assert says(remote, name).startswith(f"**Serving version {served_version(remote, name).number}.**")
    head.write_bytes(whole)
    set_champion(remote, name, 2)
    assert marks(remote, name) == serving(2)


def test_the_server_does_not_undo_what_only_a_command_can_find(remote, bundle, tmp_path, capsys):
    name = "golden"
    for folder in bundle, altered(bundle, tmp_path / "wrong", golden=[[0, 0]] * 4):
        promote(remote, name, add_version(remote, name, folder).number)
    assert "The champion is refused: golden/2 has a broken bundle" in capsys.readouterr().err
    set_champion(remote, name, 2)
    assert marks(remote, name)[0] == {"served": "version 1", "refused": "version 2"}
    assert "golden answers" in says(remote, name, 2)


def test_a_version_that_names_another_models_run_does_not_label_it(tracked, bundle):
    failed = add_version(tracked, "m", bundle, gate="failed")
    with connect(tracked) as client:
        client.create_registered_model("other")
        client.create_model_version("other", failed.source, failed.run_id, {"fingerprint": "x", "gate": "passed"})
        update_pages(tracked, "other")
        assert client.get_run(failed.run_id).data.metrics.get("Gate passed") != 1


def test_a_bundle_of_a_later_release_is_not_called_broken(tracked, bundle, tmp_path):
    set_champion(tracked, "m", add_version(tracked, "m", altered(bundle, tmp_path / "later", format=99)).number)
    assert update_pages(tracked, "m").served == 1


def test_promote_warns_of_a_broken_bundle_and_an_endpoint_that_loads_it_knows_better(tracked, bundle, tmp_path):
    version = add_version(tracked, "m", altered(bundle, tmp_path / "wrong", golden=[[0, 0]] * 4))
    assert "The champion is refused: m/1 has a broken bundle" in cxrflow(tracked.root, "promote", "m", 1).stderr
    update_pages(tracked, "m", by_loading_all_but(version))
    assert marks(tracked, "m") == serving(1)


def test_the_servers_image_needs_none_of_the_predictors_libraries():
    absent = "import sys; sys.modules.update(cv2=None, openvino=None, pydicom=None); import cxrflow.registry.server"
    subprocess.run([sys.executable, "-c", absent], check=True)


def test_commands_keep_the_pages_and_what_people_wrote(tracked, bundle):
    first, _ = add_version(tracked, "m", bundle), add_version(tracked, "m", bundle, gate="failed")
    with connect(tracked) as client:
        client.update_registered_model("m", "Ask the night shift.")
        client.update_model_version("m", "1", "Good on children.")
        client.set_model_version_tag("m", "2", "refused", "by the ethics board")
    set_monitoring(tracked, first, "accuracy 0.9", Run.start(tracked, "monitor", {}).id)
    promote(tracked, "m", 1), promote(tracked, "m", 2, force=True)
    assert marks(tracked, "m") == serving(2) | {2: {"served": "yes", "refused": "by the ethics board"}}
    rollback(tracked, "m")
    assert marks(tracked, "m") == serving(1) | {2: {"refused": "by the ethics board"}}
    status, monitoring, theirs = says(tracked, "m", 1).split("\n\n")
    assert (status, theirs) == ("**Served.** It is the champion.", "Good on children.")
    assert monitoring.startswith("**Monitoring:** accuracy 0.9")
    assert says(tracked, "m").endswith("\n\nAsk the night shift.")


def test_without_our_server_models_says_what_is_served_and_the_pages_follow(tracked, bundle):
    for gate in "passed", "failed":
        add_version(tracked, "m", bundle, gate=gate, gate_reason="too low")
    promote(tracked, "m", 1)
    set_champion(tracked, "m", 2)
    printed = cxrflow(tracked.root, "models").stdout
    assert re.search(r"^m +2 .*champion +refused", printed, re.MULTILINE)
    assert "m/2 is refused. It is the champion, but m/2 failed the gate (too low). Endpoints serve version 1" in printed
    assert marks(tracked, "m")[0] == {"served": "version 1", "refused": "version 2"}


@pytest.mark.parametrize(
    ("change", "statuses"),
    [("override taken", [None, "refused"]), ("files gone", [None, "refused"]), ("alias taken", [None, "kept"])],
)
def test_with_nothing_to_fall_back_on(tracked, bundle, change, statuses):
    _, version = add_version(tracked, "m", bundle), add_version(tracked, "m", bundle, gate="failed")
    promote(tracked, "m", 2, force=True)
    with connect(tracked) as client:
        if change == "override taken":
            client.set_model_version_tag("m", "2", "override", "false")
        elif change == "alias taken":
            client.delete_registered_model_alias("m", "champion")
        else:
            (folder := Path(url2pathname(urlsplit(version.source).path))).rename(folder.with_name("elsewhere"))
    assert [of.status for of in listed_versions(tracked, "m")] == statuses
    assert ("Endpoints serve nothing." in says(tracked, "m")) == (change == "override taken")
    assert ("version 2 keeps it" in says(tracked, "m")) == (change != "override taken")


def test_an_earlier_releases_notice_gives_way_and_its_run_gets_its_verdicts(tracked, bundle):
    version = add_version(tracked, "m", bundle, gate="failed", recipe="m", comparison="worse", data_version="abc")
    notice = (
        "**Needs an override.** This version failed the gate, so the endpoint serves it only if it has the tag "
        "`override` = `true`. Add that here, or use `cxrflow promote --force`."
    )
    with connect(tracked) as client:
        client.update_model_version("m", "1", f"**Gate failed:** too low.\n\n{notice}\n\nThe model card is there.")
        promote(tracked, "m", 1, force=True)
        run = client.get_run(version.run_id)
    assert says(tracked, "m", 1).split("\n\n")[1:] == ["**Gate failed:** too low.", "The model card is there."]
    assert (run.info.run_name, run.data.metrics) == ("m/1 failed, worse", {"Gate passed": 0})
    assert run.data.params == {"gate": "failed", "comparison": "worse", "data_version": "abc", "recipe": "m"}


def test_a_model_that_cxrflow_did_not_make_is_left_alone(remote):
    with connect(remote) as client:
        client.create_registered_model("another team's")
        client.create_model_version("another team's", "s3://none/x")
        set_champion(remote, "another team's", 1)
        model = client.get_registered_model("another team's")
    assert (model.description or "", model.tags) == ("", {})
