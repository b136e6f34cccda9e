"""Pods as empty workspaces in this process, and what they move to and from the object store."""

import shutil
import uuid
from contextlib import contextmanager
from dataclasses import dataclass, field
from unittest import mock

from cxrflow.home import Home
from cxrflow.object_store import Prefix


def pods_of(folder, empty_registry, monkeypatch):
    """Returns what makes an empty workspace, with the settings that the compiled pipeline gives, on a new cluster."""
    cluster = uuid.uuid4().hex
    settings = {"DATA_REMOTE": f"s3://xrays/{cluster}", "HASH_KEY": "key", "PIPELINE_RUN": "run-1", "STATELESS": "true"}
    for name, value in settings.items():
        monkeypatch.setenv(f"CXRFLOW_{name}", value)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{shutil.copyfile(empty_registry, folder / f'{cluster}.db')}")
    monkeypatch.chdir(folder)  # An MLflow without a server keeps its artifacts in the current folder.
    return lambda: Home.open(folder / uuid.uuid4().hex)


@dataclass
class Transfers:
    fetched: list[tuple[str, int]] = field(default_factory=list)
    sent: list[str] = field(default_factory=list)

    def bytes(self, part):
        return sum(size for name, size in self.fetched if part in name)

    @property
    def objects(self):
        """The hashes of DVC's files."""
        return [name[10:].replace("/", "") for name, _ in self.fetched if name.startswith("files/md5/")]


@contextmanager
def transfers():
    moved, real = Transfers(), dict(vars(Prefix))

    def read(remote, name, *rest, **options):
        moved.fetched.append((name, len(content := real["read"](remote, name, *rest, **options))))
        return content

    def download(remote, name, path):
        moved.fetched.append((name, real["download"](remote, name, path).stat().st_size))
        return path

    def write(remote, name, content):
        moved.sent.append(name)
        real["write"](remote, name, content)

    def upload(remote, path, name):
        moved.sent.append(name)
        real["upload"](remote, path, name)

    with mock.patch.multiple(Prefix, read=read, download=download, write=write, upload=upload):
        yield moved
