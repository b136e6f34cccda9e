import json
import os
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings

from cxrflow.home import Home
from cxrflow.registry.embedded import prepare_database
from tests.support.commands import ROOT, cxrflow, need
from tests.support.servers import mlflow_server, s3_server

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")

SHARED_DATA = Path(os.environ.get("CXRFLOW_TEST_DATA", ROOT.parent / "shared" / "data"))

# Whatever the developer's shell points at, no test may touch it.
for name in [name for name in os.environ if name.startswith(("CXRFLOW_", "AWS_", "KAGGLE_"))]:
    del os.environ[name]
for name in "MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI", "KUBECONFIG":
    os.environ.pop(name, None)
os.environ.update(AWS_EC2_METADATA_DISABLED="true", AWS_ACCESS_KEY_ID="test", AWS_SECRET_ACCESS_KEY="test")


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    monkeypatch.setenv("CXRFLOW_HOME", str(tmp_path / "home"))
    return Home.open()


@pytest.fixture
def tracked(workspace, empty_registry):
    """A workspace whose embedded registry is ready: creating its tables takes seconds."""
    shutil.copyfile(empty_registry, workspace.state / "mlflow.db")
    return workspace


@pytest.fixture(scope="session")
def empty_registry(tmp_path_factory):
    from cxrflow.registry.versions import all_versions

    template = Home.open(tmp_path_factory.mktemp("template"))
    all_versions(template)
    return template.state / "mlflow.db"


@pytest.fixture(scope="session")
def shared_data():
    need(SHARED_DATA.is_dir(), "the real X-rays are not here: CXRFLOW_TEST_DATA names their folder")
    return SHARED_DATA


@dataclass
class Demo:
    workspace: Home
    stdout: str
    stderr: str
    watched: list[str]

    @property
    def home(self):
        return self.workspace.root


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """`cxrflow demo`, run once for all who share TESTS_SHARE. Its folder's name would trip KFP's local runner."""
    shared, name = Path(os.environ.get("TESTS_SHARE") or tmp_path_factory.mktemp("shared")), "my python3 work"
    log, output = shared / "watched", shared / "output.json"
    with FileLock(shared / "demo.lock"):
        if not output.exists():
            (shared / name).mkdir()
            path = os.pathsep.join(filter(None, [str(ROOT / "tests/support/watchdog"), os.environ.get("PYTHONPATH")]))
            done = cxrflow(shared / name, "demo", PYTHONPATH=path, WATCHDOG_LOG=str(log))
            output.write_text(json.dumps([done.stdout, done.stderr]))
    home = Home.open(shutil.copytree(shared / name, tmp_path_factory.mktemp("demo") / name, symlinks=True))
    prepare_database(home)
    return Demo(home, *json.loads(output.read_text()), log.read_text().splitlines())


@pytest.fixture(scope="session")
def predictor(demo):
    from cxrflow.registry.bundles import load_bundle
    from cxrflow.registry.versions import Reference, require

    return load_bundle(demo.workspace, require(demo.workspace, Reference.parse("demo/1")))


@pytest.fixture(scope="session")
def bundle(predictor):
    return predictor.folder


@pytest.fixture(scope="session")
def mlflow(tmp_path_factory):
    with mlflow_server(tmp_path_factory.mktemp("mlflow")) as server:
        yield server


@pytest.fixture(scope="session")
def remote(mlflow):
    """A workspace that uses the MLflow server."""
    local = Home.open(mlflow.folder / "client")
    return replace(local, settings=local.settings.model_copy(update={"tracking_uri": mlflow.url}))


@pytest.fixture(scope="session")
def object_store(tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("s3")) as client:
        yield client


@pytest.fixture
def s3(object_store, monkeypatch):
    """A client of the S3 server, which the test and its children use too."""
    monkeypatch.setenv("AWS_ENDPOINT_URL", object_store.meta.endpoint_url)
    return object_store


@pytest.fixture
def page():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    need(chromium, "chromium is not on PATH")
    with sync_playwright() as playwright:
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = playwright.chromium.launch(executable_path=chromium, args=[offline, "--disable-quic"])
        page = browser.new_page(viewport={"width": 1280, "height": 900})
        page.set_default_timeout(45_000)
        yield page
        browser.close()
