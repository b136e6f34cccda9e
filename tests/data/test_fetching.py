"""`data fetch`, against a loopback stand-in for the publishers. The Kaggle client is the real one."""

import io
import json
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from cxrflow.data.sources.public_sets import PUBLIC_SETS
from cxrflow.data.storage.fetching import fetch_source
from cxrflow.errors import CxrflowError
from tests.support.commands import cxrflow
from tests.support.images import xray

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
                self.reply(200, server.archive, {"Content-Type": "application/zip"})

        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            if self.path.endswith("/GetDataset"):
                self.reply(200, json.dumps({"currentVersionNumber": 1}).encode(), {"Content-Type": "application/json"})
            else:
                self.reply(302, b"", {"Location": "/archive.zip"})

        def reply(self, status, body, headers):
            self.send_response(status)
            for header in (headers | {"Content-Length": len(body)}).items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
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


@pytest.mark.parametrize("name", PUBLIC_SETS)
def test_a_public_set_is_downloaded_and_added(workspace, publisher, name):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for file in SETS[name].items():
            archive.writestr(*file)
    publisher.archive = stream.getvalue()[:-30]
    with pytest.raises(CxrflowError):
        fetch_source(workspace, name)
    assert not workspace.data.exists()
    publisher.archive = stream.getvalue()
    assert fetch_source(workspace, name).layout == name


def test_licence_and_size_come_first(tmp_path):
    said = cxrflow(tmp_path, "data", "fetch", "kermany", status=1).stderr
    assert all(words in said for words in ("CC BY 4.0", "1.2 GB", "nothing was downloaded"))
