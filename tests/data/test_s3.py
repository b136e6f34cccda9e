import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler

import httpx
import pytest

from cxrflow.data.storage.adding import add_source
from cxrflow.errors import CxrflowError
from tests.support.commands import cxrflow, cxrflow_json
from tests.support.images import class_folders, current_files, write, xray
from tests.support.servers import in_thread

pytestmark = pytest.mark.servers


def test_push_pull_and_restore_are_verified_by_hash(s3, tmp_path):
    remote = {"CXRFLOW_DATA_REMOTE": "s3://xrays/dvc"}
    here, there, third = (write(tmp_path / name, {"note": ""}) for name in ("here", "there", "third"))
    pushed = []
    for patients in range(2), range(2, 4):
        folder = write(tmp_path / "own", class_folders(patients))
        pushed.append(cxrflow_json(here, "data", "add", folder)["version"])
        assert pushed[-1] in cxrflow(here, "data", "push", **remote).stdout

    def images(home):
        return {str(path.relative_to(home / "data/own")): path.read_bytes() for path in home.glob("data/own/*/*")}

    shutil.copy(here / "data.dvc", there)
    cxrflow(there, "data", "pull", **remote)
    assert images(there) == class_folders(range(4))
    cxrflow(third, "data", "restore", pushed[0], **remote)
    assert images(third) == class_folders(range(2))

    for item in s3.list_objects_v2(Bucket="xrays", Prefix="dvc/")["Contents"]:
        if not item["Key"].endswith(".dir"):
            s3.put_object(Bucket="xrays", Key=item["Key"], Body=b"rot")
    assert "corrupt" in cxrflow(third, "data", "restore", pushed[1], status=1, **remote).stderr
    assert images(third) == class_folders(range(2))
    assert pushed[0] in (third / "data.dvc").read_text()


def test_a_prefix_of_more_than_a_thousand_keys(s3, workspace):
    keys = [f"ward/{'ab'[n % 2]}/{n}.png" for n in range(1050)] + ["ward-old/a/1.png"]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda key: s3.put_object(Bucket="xrays", Key=key, Body=key.encode()), keys))
    assert add_source(workspace, "s3://xrays/ward").name == "ward"
    assert set(current_files(workspace)) == set(keys[:-1])
    with pytest.raises(CxrflowError, match="NoSuchBucket"):
        add_source(workspace, "s3://absent/ward")


def test_a_request_that_fails_is_tried_again(s3, workspace, monkeypatch):
    upstream, seen = os.environ["AWS_ENDPOINT_URL"], set()
    s3.put_object(Bucket="xrays", Key="flaky/a/1.png", Body=xray(1))

    class FailsEachOnce(BaseHTTPRequestHandler):
        def do_GET(self):
            if (self.command, self.path) not in seen:
                seen.add((self.command, self.path))
                self.send_error(503)
                return
            reply = httpx.request(self.command, upstream + self.path, headers=dict(self.headers), trust_env=False)
            self.send_response(reply.status_code)
            for name in "content-length", "etag":
                if name in reply.headers:
                    self.send_header(name, reply.headers[name])
            self.end_headers()
            self.wfile.write(reply.content)

        do_HEAD = do_GET  # noqa: N815

    with in_thread(FailsEachOnce) as proxy:
        monkeypatch.setenv("AWS_ENDPOINT_URL", proxy)
        add_source(workspace, "s3://xrays/flaky")
    assert len(seen) >= 2
    assert (workspace.data / "flaky/a/1.png").read_bytes() == xray(1)
