"""A workspace's folder and settings: where its data, embedded registry and caches lie."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock, Timeout

from cxrflow.errors import CxrflowError
from cxrflow.files import read_json, require_format, whole_file, write_json, write_text
from cxrflow.settings import Settings, load_settings

FORMAT = 1
LOGS_KEPT = 50


@dataclass(frozen=True)
class Home:
    root: Path
    settings: Settings

    @classmethod
    def open(cls, root: Path | None = None) -> "Home":
        """Open the workspace, creating it on first use."""
        settings = load_settings()
        home = cls((root or settings.home).expanduser().resolve(), settings)
        marker = home.state / "workspace.json"
        if _is_empty(marker):
            write_text(home.state / ".gitignore", "*\n")
            write_json(marker, {"format": FORMAT})
        try:
            require_format(f"the workspace {home.root}", read_json(marker)["format"], FORMAT)
        except (ValueError, LookupError, TypeError) as error:
            raise CxrflowError(f"{marker} is damaged: delete it, and it is made again") from error
        return home

    @property
    def data(self) -> Path:
        return self.root / "data"

    @property
    def state(self) -> Path:
        return self.root / ".cxrflow"

    @property
    def cache(self) -> Path:
        """Everything in here can be made again."""
        return self.state / "cache"

    @property
    def logs(self) -> Path:
        return self.state / "logs"

    @property
    def monitoring(self) -> Path:
        """What `monitor` last wrote, for each model."""
        return self.state / "monitoring"

    @property
    def splits(self) -> Path:
        return self.state / "splits.parquet"

    @property
    def database(self) -> Path:
        """The embedded registry."""
        return self.state / "mlflow.db"

    @property
    def artifacts(self) -> Path:
        return self.state / "artifacts"

    @property
    def tracking_uri(self) -> str:
        return self.settings.tracking_uri or sqlite_uri(self.database)

    def new_log(self, command: str) -> Path:
        """A path for the libraries' output. The oldest logs make way for it."""
        self.logs.mkdir(exist_ok=True)
        for old in sorted(self.logs.glob("*.log"))[:-LOGS_KEPT]:
            old.unlink(missing_ok=True)
        return self.logs / f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{command}-{os.getpid()}.log"

    def hash_key(self) -> bytes:
        """The secret behind the hashes of patients and sites. Without it, names cannot be guessed from them."""
        if self.settings.hash_key:
            return self.settings.hash_key.get_secret_value().encode()
        path = self.state / "hash.key"
        with FileLock(self.state / "hash.lock"):
            if _is_empty(path):
                with whole_file(path) as scratch:
                    scratch.touch(mode=0o600)
                    scratch.write_text(secrets.token_hex(32))
        return path.read_bytes().strip()

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Held by every command that changes the data, or relies on it staying as it is."""
        try:
            held = FileLock(self.state / "workspace.lock").acquire(blocking=False)
        except Timeout:
            raise CxrflowError(
                f"another cxrflow command is working in {self.root}: try again when it has ended"
            ) from None
        with held:
            yield


def sqlite_uri(database: Path) -> str:
    return "sqlite:///" + str(database).replace("%", "%25").replace("?", "%3F")


def _is_empty(path: Path) -> bool:
    return not path.exists() or not path.stat().st_size
