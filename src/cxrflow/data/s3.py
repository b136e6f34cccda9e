"""Downloading an s3:// prefix. The endpoint and the credentials come from the usual AWS variables."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cxrflow import progress
from cxrflow.errors import CxrflowError, first_line
from cxrflow.imaging.finding import wanted

ATTEMPTS = 5
_CONNECTIONS = 16


def download_prefix(url: str, folder: Path) -> None:
    import boto3
    from boto3.exceptions import Boto3Error
    from boto3.s3.transfer import TransferConfig
    from botocore.config import Config
    from botocore.exceptions import BotoCoreError, ClientError

    bucket, _, prefix = url.removeprefix("s3://").partition("/")
    prefix = f"{prefix.strip('/')}/".lstrip("/")  # `xrays` must not also match `xrays-old`.
    config = Config(
        retries={"total_max_attempts": ATTEMPTS, "mode": "standard"},
        connect_timeout=10,
        max_pool_connections=_CONNECTIONS,
    )
    try:
        client = boto3.client("s3", config=config)
        pages = client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix)
        keys = [item["Key"] for page in pages for item in page.get("Contents", [])]
        # `wanted` also drops keys with a `..` part, which would otherwise land outside the folder.
        keys = [key for key in keys if not key.endswith("/") and wanted(key.removeprefix(prefix))]

        def download(key: str) -> None:
            path = folder / key.removeprefix(prefix).lstrip("/")
            path.parent.mkdir(parents=True, exist_ok=True)
            client.download_file(bucket, key, str(path), Config=TransferConfig(use_threads=False))

        with ThreadPoolExecutor(_CONNECTIONS) as pool, progress.bar("downloading", len(keys)) as advance:
            for _ in pool.map(download, keys):
                advance(1)
    except (Boto3Error, BotoCoreError, ClientError) as error:
        raise CxrflowError(f"{url}: {first_line(error)}") from error
