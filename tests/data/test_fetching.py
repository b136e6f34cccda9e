"""`data fetch`, against a loopback stand-in for the publishers. The Kaggle client is the real one."""

import io
import json
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from cxrflow.data.cache.pruning import prune
from cxrflow.data.sources.public_sets import PUBLIC_SETS
from cxrflow.data.storage.fetching import fetch_source
from cxrflow.errors import CxrflowError
from tests.support.commands import cxrflow
from tests.support.images import write, xray

SETS = {
    "cohen": {"m/metadata.csv": "patientid,offset,finding,filename\n1,0,COVID-19,a.png", "m/images/a.png": xray(1)},
    "kermany": {"chest_xray/train/NORMAL/NORMAL2-IM-0001-0001.jpeg": xray(1), "__MACOSX/._x": "x"},
    "radiography": {"COVID-19_Radiography_Dataset/COVID/images/COVID-1.png": xray(1)},
    "nih": {"D.csv": "Image Index,Finding Labels,Follow-up #,Patient ID\na.png,Mass,0,1", "images_001/a.png": xray(1)},
    "rsna": {"stage_2_train_labels.csv": "patientId,x,y,width,height,Target\na,,,,,0", "images/a.dcm": xray(1)},
}


@pytest.fixture
def publisher(monkeypatch, tmp_path):
    from kagglesdk import kaggle_env

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path == "/moved":
                self.reply(302, b"", {"Location": "/archive.zip"})
            else:
                headers = {
                    "Content-Type": "application/zip",
                    "Accept-Ranges": "bytes",
                    "ETag": f'"{hash(server.archive)}"',
                }
                same = self.headers.get("If-Range", headers["ETag"]) == headers["ETag"]
                start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if same else 0
                server.starts.append(start)
                self.reply(206 if start else 200, server.archive[start:], headers, server.cut)

        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            if self.path.endswith("/GetDataset"):
                self.reply(200, json.dumps({"currentVersionNumber": 1}).encode(), {"Content-Type": "application/json"})
            else:
                self.reply(302, b"", {"Location": "/archive.zip"})

        def reply(self, status, body, headers, cut=None):
            self.send_response(status)
            for header in (headers | {"Content-Length": len(body)}).items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body[:cut])

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.starts, server.cut = [], None
        url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setitem(kaggle_env._env_to_endpoint, kaggle_env.KaggleEnv.PROD, url)
        monkeypatch.setenv("HOME", str(tmp_path))
        monkeypatch.setenv("KAGGLE_USERNAME", "test")  # A competition needs an account.
        monkeypatch.setenv("KAGGLE_KEY", "test")
        for name in "cohen", "kermany":
            monkeypatch.setitem(PUBLIC_SETS, name, replace(PUBLIC_SETS[name], archive=f"{url}/moved"))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def zipped(files):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for file in files.items():
            archive.writestr(*file)
    return stream.getvalue()


@pytest.mark.parametrize("name", PUBLIC_SETS)
def test_a_public_set_is_added_once_its_publisher_has_mended_it(workspace, publisher, name):
    for publisher.archive in zipped(SETS[name])[:-30], zipped({"1.png": xray(1)}):
        with pytest.raises(CxrflowError):
            fetch_source(workspace, name)
    assert not workspace.data.exists()
    publisher.archive = zipped(SETS[name])
    assert fetch_source(workspace, name).layout == name
    assert not list(workspace.cache.glob("downloads/*"))


@pytest.mark.parametrize("name", ["cohen", "nih"])
def test_a_download_that_is_cut_goes_on_and_can_be_pruned(workspace, publisher, name):
    publisher.archive, publisher.cut = zipped(SETS[name] | {"notes.pdf": bytes(5 * 2**20)}), 9 * 2**19
    for pruned in True, False:
        with pytest.raises(CxrflowError):
            fetch_source(workspace, name)
        assert not pruned or prune(workspace.cache, 0) >= 4 * 2**20
    publisher.cut = None
    assert fetch_source(workspace, name).files == 3
    assert publisher.starts[-1] >= 4 * 2**20


def test_an_archive_that_has_changed_since_the_cut_comes_whole(workspace, publisher):
    publisher.archive, publisher.cut = zipped({"old.pdf": bytes(9000)}), 5000
    with pytest.raises(CxrflowError, match="run it again"):
        fetch_source(workspace, "cohen")
    publisher.archive, publisher.cut = zipped(SETS["cohen"]), None
    assert fetch_source(workspace, "cohen").files == 2


def test_an_archive_that_is_damaged_inside_is_not_kept(workspace, publisher):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a", bytes(999))
    publisher.archive = stream.getvalue()[:31] + b"\xff" + stream.getvalue()[32:]
    with pytest.raises(CxrflowError, match="no sound archive"):
        fetch_source(workspace, "cohen")
    assert not list(workspace.cache.glob("downloads/*"))


def test_a_notebook_mounts_the_set_where_it_likes(workspace, tmp_path, monkeypatch):
    import kagglehub

    mounted = write(tmp_path / "kaggle/input", SETS["nih"])
    monkeypatch.setattr(kagglehub, "dataset_download", lambda *_, **__: str(mounted))
    assert fetch_source(workspace, "nih").labels == {"mass": 1}
    assert (mounted / "D.csv").exists()


def test_licence_and_size_come_first(tmp_path):
    said = cxrflow(tmp_path, "data", "fetch", "kermany", status=1).stderr
    assert all(words in said for words in ("CC BY 4.0", "1.2 GB", "nothing was downloaded"))
