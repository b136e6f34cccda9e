"""What a cluster needs of the data, beside DVC's files: which version to train on, and the record of splits."""

import tempfile
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

from cxrflow.data.splitting import record
from cxrflow.data.storage import versions
from cxrflow.errors import CxrflowError
from cxrflow.home import Home
from cxrflow.object_store import CONNECTIONS, Prefix

FORMAT = 1
POINTER = "published.json"


def open_remote(home: Home) -> Prefix:
    url = home.settings.data_remote or ""
    if not url.startswith("s3://"):
        raise CxrflowError("set CXRFLOW_DATA_REMOTE to s3://BUCKET/PREFIX: that is where a cluster finds its data")
    return Prefix.open(url)


def publish(home: Home) -> str:
    """Make the present version the one that runs pick up. The pointer moves last, so it never names a part."""
    remote = open_remote(home)
    version, _ = versions.push(home)
    share_splits(home, remote)
    time = datetime.now(UTC).isoformat(timespec="seconds")
    remote.write_record(POINTER, {"format": FORMAT, "version": version, "time": time})
    return version


def published(remote: Prefix) -> str:
    if not (version := remote.read_record(POINTER, FORMAT).get("version")):
        raise CxrflowError(f"no data is published at {remote.url}: `cxrflow data publish` does that")
    return str(version)


def share_splits(home: Home, remote: Prefix) -> None:
    """Merge the workspace's record with the remote's, both ways.

    The remote's is a set of parts that are only ever added to, so writers need no lock and cannot lose an entry.
    """
    with tempfile.TemporaryDirectory(dir=home.state) as folder, ThreadPoolExecutor(CONNECTIONS) as pool:
        scratch = Path(folder)
        parts = list(pool.map(lambda name: remote.download(name, scratch / Path(name).name), remote.names("splits/")))
        theirs = record.merge([record.read_record(part) for part in parts])
        if not (news := record.lacking_in(theirs, record.add_to_record(home.splits, theirs))).empty:
            record.write_record(path := scratch / f"{uuid.uuid4().hex}.parquet", news)
            remote.upload(path, f"splits/{path.name}")
