"""`cxrflow ui` in a browser: the way from the registry to a decision."""

import re
import shutil
import sys

import pytest
from playwright.sync_api import expect

from cxrflow.home import Home
from cxrflow.recipes.loading import load_recipe
from tests.support.commands import until
from tests.support.models import run_steps
from tests.support.servers import Server

pytestmark = pytest.mark.servers


@pytest.fixture
def ui(demo, tmp_path):
    """On the demo's champion, and a version 2 that has failed the gate."""
    home = Home.open(shutil.copytree(demo.home, tmp_path / "home"))
    run_steps(home, load_recipe("demo", changes=["split.by=image", "train.epochs=1", "guard.steps=0"]), tmp_path)
    command = [sys.executable, "-m", "cxrflow", "ui", "--port", "{port}"]
    with Server(command, home.root, "/health", CXRFLOW_HOME=str(home.root)) as server:
        yield server


def test_from_the_registry_through_compare_to_an_override(ui, page):
    def shows(text):
        page.get_by_text(text).first.wait_for()

    def row(name):
        return page.locator("tr:visible").filter(has=page.get_by_role("rowheader", name=name, exact=True))

    expect.set_options(timeout=45_000)
    page.set_viewport_size({"width": 1600, "height": 1100})
    page.goto(until(lambda: re.search(r"http\S+", ui.log.read_text()))[0])
    page.get_by_role("button", name="Try it now").click()  # MLflow's notice on a first visit.
    expect(page.get_by_role("row").filter(has_text="demo")).to_contain_text(re.compile(r"served\W+version 1"))
    page.get_by_role("link", name="demo", exact=True).click()
    shows("Serving version 1.")
    versions = page.get_by_role("row").filter(has_text="gate")
    expect(versions).to_have_count(2)
    assert all(version.bounding_box()["height"] < 220 for version in versions.all())

    for version in versions.all():
        version.get_by_role("checkbox").check()
    page.get_by_role("button", name="Compare", exact=True).click()
    expect(row("Run Name:")).to_contain_text(re.compile("demo/1 passed.*demo/2 failed"))
    expect(row("gate")).to_contain_text('"passed""failed"')
    metrics = page.locator("tr:visible a[title='Plot chart']")
    assert [text.strip() for text in metrics.all_inner_texts()[:2]] == ["Gate passed", "Test balanced accuracy"]
    page.get_by_role("switch").first.click()  # Both have the same data, so it is no difference.
    expect(row("data_version")).to_be_visible()

    page.goto(f"{ui.url}/#/models/demo/versions/2")
    shows("Needs an override")
    page.get_by_title("Add aliases").click()
    dialog = page.get_by_role("dialog").filter(has_text="alias")
    dialog.get_by_role("combobox").fill("champion")
    page.keyboard.press("Enter")
    dialog.get_by_role("button", name="Save aliases").click()
    shows("Endpoints serve version 1 in its place.")
    page.get_by_placeholder("Name", exact=True).fill("override")
    page.get_by_placeholder("Value", exact=True).fill("true")
    with page.expect_response("**/model-versions/set-tag"):
        page.get_by_test_id("add-tag-button").click()
    page.reload()
    shows("its tag override allows it all the same")
    assert not re.search("Needs an override|Refused|cxrflow [0-9a-f]{8}", page.inner_text("body"))

    for link, text in ("Model card", "demo, version 2"), ("Data report", "Classes in each split"):
        with page.expect_popup() as opened:
            page.get_by_role("link", name=link).click()
        expect(opened.value.frame_locator("iframe").get_by_text(text)).to_be_visible()
        opened.value.close()
    assert ui.client.get("/ajax-api/3.0/mlflow/assistant/config").status_code == 403
