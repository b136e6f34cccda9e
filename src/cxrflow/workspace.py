"""The folder that holds the data, the embedded registry and the caches."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from cxrflow.errors import CxrflowError
from cxrflow.files import read_json, require_format, whole_file, write_json
from cxrflow.settings import Settings, load_settings

FORMAT = 1


@dataclass(frozen=True)
class Workspace:
    root: Path
    settings: Settings

    @classmethod
    def open(cls, root: Path | None = None) -> "Workspace":
        """Open the workspace, creating it on first use."""
        settings = load_settings()
        workspace = cls((root or settings.home).expanduser().resolve(), settings)
        marker = workspace.state / "workspace.json"
        if not marker.exists():
            workspace.state.mkdir(parents=True, exist_ok=True)
            (workspace.state / ".gitignore").write_text("*\n")
            write_json(marker, {"format": FORMAT})
        require_format(f"the workspace {workspace.root}", read_json(marker)["format"], FORMAT)
        return workspace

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
    def splits(self) -> Path:
        return self.state / "splits.parquet"

    @property
    def tracking_uri(self) -> str:
        return self.settings.tracking_uri or f"sqlite:///{self.state / 'mlflow.db'}"

    def hash_key(self) -> bytes:
        """The secret behind a bundle's hashes of patients. Without it, ids cannot be guessed from them."""
        if self.settings.hash_key:
            return self.settings.hash_key.get_secret_value().encode()
        path = self.state / "hash.key"
        with FileLock(self.state / "hash.lock"):
            if not path.exists():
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
