"""The upload page, in a real browser."""

import json

import pytest

from cxrflow.home import Home
from cxrflow.imaging.phantom import phantom
from cxrflow.monitoring.record import Record
from tests.support.images import dicom, xray
from tests.support.models import add_version, altered
from tests.support.servers import endpoint

pytestmark = pytest.mark.servers

SICK = xray(900, opacity=True)
UID = "1.2.276.0.7230010.3.1.4.8323329.28530.1517874485.775526.1234567"


def drop(page, *contents):
    make = """files => {
        const transfer = new DataTransfer();
        files.forEach((bytes, at) => transfer.items.add(new File([new Uint8Array(bytes)], `file${at}`)));
        return transfer;
    }"""
    page.dispatch_event("#drop", "drop", {"dataTransfer": page.evaluate_handle(make, list(map(list, contents)))})


def test_the_page_by_keyboard_on_a_phone(remote, mlflow, bundle, page, tmp_path):
    hostile, requested = "<img src=x onerror=alert(1)>", []
    add_version(remote, "page", altered(bundle, tmp_path / "named", classes=[hostile, "clear"]))
    page.on("request", lambda request: requested.append(request.url))
    page.set_viewport_size({"width": 360, "height": 740})
    # Playwright starts to catch choosers without waiting, so a key pressed straight after could open one unseen.
    page.on("filechooser", lambda _: None)

    def choose(name, data):
        with page.expect_file_chooser() as chooser:
            page.keyboard.press("Space")
        chooser.value.set_files({"name": name, "mimeType": "application/octet-stream", "buffer": data})

    with endpoint(tmp_path, "page/1", mlflow.url, CXRFLOW_API_KEYS="key") as server:
        page.goto(server.url)
        page.keyboard.press("Tab")
        page.keyboard.type("key")
        page.keyboard.press("Tab")
        choose("notes.txt", b"words")
        page.get_by_text("not DICOM").wait_for()
        choose(f"{hostile}{UID}", dicom(phantom(900, opacity=True)))
        page.get_by_text("The report is ready").wait_for()
        texts = [page.inner_text(f"#{name}") for name in ("label", "name", "model", "gate")]
        assert texts == [hostile, f"{hostile}{UID}", "page, version 1", "passed"]
        assert [image.evaluate("image => image.naturalWidth") for image in page.locator("img").all()] == [768, 768]
        assert page.evaluate("() => document.documentElement.scrollWidth") <= 360
        page.evaluate("() => { window.print = () => { document.title = 'printed' } }")
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        assert page.title() == "printed"
        page.emulate_media(media="print")
        assert [page.is_visible(f"#{name}") for name in ("drop", "notice", "overlay")] == [False, True, True]
        page.emulate_media(media="screen")
        for key in "Tab", "Space", "Tab", "Enter":
            page.keyboard.press(key)
        page.get_by_text(f"Recorded: {hostile}.").wait_for()
        (label,) = Record.open(Home.open(tmp_path), "page").labels.read()[0].to_pylist()
        assert (label["id"], label["present"]) == (page.inner_text("#id"), [hostile])

        page.reload()
        drop(page, SICK)
        page.get_by_text("Enter the API key").wait_for()
        page.fill("#key", "k\u2011ey")
        page.get_by_text("key is wrong. It has an unusual character").wait_for()
        page.fill("#key", "\u200bAuthorization: Bearer key\u00a0")
        page.get_by_text("The report is ready").wait_for()

        page.goto(f"{server.url}/docs")
        page.get_by_text("An answer or an error for each image").wait_for()
    assert all(url.startswith((server.url, "data:")) for url in requested)


def test_every_dropped_file_is_examined_and_a_newer_drop_takes_over(service, page):
    page.goto(service.url)
    for _ in range(3):
        with page.expect_request("**/explain?*"):
            drop(page, SICK)
    drop(page, b"words", SICK, xray(901))
    page.get_by_text("The report is ready. 1 of the 3 files could not be read").wait_for()
    assert [cell[:12] for cell in page.locator("#files td + td").all_inner_texts()] == [
        "the file is ",
        "opacity",
        "clear",
    ]
    assert (page.inner_text("#label"), page.is_visible("#overlay")) == ("opacity", True)
    page.get_by_role("button", name="file2").click()
    page.get_by_text("what speaks for “clear”").wait_for()
    assert (page.inner_text("#label"), page.inner_text("#name")) == ("clear", "file2")


def test_whatever_stands_between_the_page_and_the_endpoint_is_put_in_words(service, page):
    page.on("pageerror", lambda error: pytest.fail(str(error)))
    page.add_init_script(
        "const timeout = AbortSignal.timeout; AbortSignal.timeout = (ms) => timeout(window.patience ?? ms)"
    )
    page.goto(service.url)
    html = {"content_type": "text/html", "body": "<html>Bad gateway</html>"}
    for patience, mishap, words in (
        (None, lambda route: route.abort(), "cannot be reached"),
        (None, lambda route: route.fulfill(status=502, **html), "gateway or proxy answered"),
        (None, lambda route: route.fulfill(status=200, **html), "(HTTP 200)"),
        (200, lambda route: None, "No answer came within 30 seconds"),
    ):
        page.evaluate("ms => { window.patience = ms }", patience)
        page.route("**/predict", mishap, times=1)
        drop(page, SICK)
        page.get_by_text(words).wait_for()

    page.evaluate("() => { window.patience = null }")
    busy = json.dumps({"error": {"code": "overloaded", "message": "too many"}})
    page.route("**/predict", lambda route: route.fulfill(status=503, headers={"Retry-After": "1"}, body=busy), times=1)
    page.get_by_role("button", name="Try again").click()
    page.get_by_text("Trying again in 1 s").wait_for()
    page.get_by_text("The report is ready").wait_for()


def test_an_answer_that_is_not_the_likeliest_class_names_its_threshold(service, page):
    answer = service.client.post("/predict", content=SICK).json()
    answer |= {"probabilities": {"opacity": 0.449, "clear": 0.551}, "thresholds": {"opacity": 0.3, "clear": 0.7}}
    page.goto(service.url)
    page.route("**/predict", lambda route: route.fulfill(json=answer))
    drop(page, SICK)
    page.get_by_text(
        "“clear” is likelier, but the answer follows the thresholds, and that of “opacity” is 30.0%"
    ).wait_for()
    assert page.inner_text("#probabilities").split() == ["clear", "55.1%", "70.0%", "opacity", "44.9%", "30.0%"]
