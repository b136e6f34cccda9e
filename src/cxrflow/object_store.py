"""An s3:// prefix. The endpoint and the credentials come from the usual AWS variables."""

import json
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cxrflow.errors import CxrflowError, first_line
from cxrflow.files import require_format

ATTEMPTS = 5
CONNECTIONS = 16


@dataclass(frozen=True)
class Prefix:
    """Names are relative to the prefix. Every failure is a `CxrflowError`."""

    url: str
    bucket: str
    root: str
    client: Any

    @classmethod
    def open(cls, url: str) -> "Prefix":
        import boto3
        from botocore.config import Config

        bucket, _, root = url.removeprefix("s3://").partition("/")
        root = f"{root.strip('/')}/".lstrip("/")  # `xrays` must not also match `xrays-old`.
        config = Config(
            retries={"total_max_attempts": ATTEMPTS, "mode": "standard"},
            connect_timeout=10,
            max_pool_connections=CONNECTIONS,
        )
        with _explained(url):
            return cls(url, bucket, root, boto3.client("s3", config=config))

    def names(self, start: str = "") -> list[str]:
        return list(self.sizes(start))

    def sizes(self, start: str = "") -> dict[str, int]:
        with _explained(self.url):
            pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=self.bucket, Prefix=self.root + start)
            sizes = {item["Key"]: item["Size"] for page in pages for item in page.get("Contents", [])}
        return {key.removeprefix(self.root): size for key, size in sizes.items() if not key.endswith("/")}

    def read(self, name: str, part: range | None = None, check: Callable[[int], None] = lambda _: None) -> bytes:
        """All of its bytes, or a `part`. `check` is shown their number first."""
        from botocore.exceptions import IncompleteReadError, ReadTimeoutError, ResponseStreamingError

        asked = {"Range": f"bytes={part.start}-{part.stop - 1}"} if part else {}

        def attempt() -> bytes:
            found = self.client.get_object(Bucket=self.bucket, Key=self.root + name, **asked)
            with closing(found["Body"]) as body:
                check(found["ContentLength"])
                return bytes(body.read())

        with _explained(self.url):
            for _ in range(ATTEMPTS - 1):  # botocore's own attempts end when the body begins.
                with suppress(IncompleteReadError, ReadTimeoutError, ResponseStreamingError):
                    return attempt()
            return attempt()

    def read_if_there(self, name: str) -> bytes | None:
        try:
            return self.read(name)
        except CxrflowError as error:
            if isinstance(error.__cause__, self.client.exceptions.NoSuchKey):
                return None
            # To one who may list only a prefix, AWS says that a missing object is forbidden.
            if isinstance(error.__cause__, self.client.exceptions.ClientError) and name not in self.names(name):
                return None
            raise

    def write(self, name: str, content: bytes) -> None:
        with _explained(self.url):
            self.client.put_object(Bucket=self.bucket, Key=self.root + name, Body=content)

    def download(self, name: str, path: Path) -> Path:
        from boto3.s3.transfer import TransferConfig

        path.parent.mkdir(parents=True, exist_ok=True)
        with _explained(self.url):
            self.client.download_file(
                self.bucket, self.root + name, str(path), Config=TransferConfig(use_threads=False)
            )
        return path

    def upload(self, path: Path, name: str) -> None:
        with _explained(self.url):
            self.client.upload_file(str(path), self.bucket, self.root + name)

    def delete(self, name: str) -> None:
        with _explained(self.url):
            self.client.delete_object(Bucket=self.bucket, Key=self.root + name)

    def read_record(self, name: str, newest_format: int) -> dict[str, Any]:
        """A JSON object with a `format`. It is empty if there is none of that name."""
        if (body := self.read_if_there(name)) is None:
            return {}
        try:
            record = dict(json.loads(body))
            require_format(f"{name} in {self.url}", record["format"], newest_format)
        except (ValueError, TypeError, KeyError) as error:
            raise CxrflowError(f"{name} in {self.url} is damaged") from error
        return record

    def write_record(self, name: str, record: dict[str, Any]) -> None:
        self.write(name, json.dumps(record).encode())


@contextmanager
def _explained(url: str) -> Iterator[None]:
    from boto3.exceptions import Boto3Error
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        yield
    except (Boto3Error, BotoCoreError, ClientError) as error:
        raise CxrflowError(f"{url}: {first_line(error)}") from error
