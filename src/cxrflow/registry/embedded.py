"""The registry in a workspace's own SQLite file: made whole or not at all, and at home wherever the workspace is."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from filelock import FileLock
from mlflow import MlflowClient

from cxrflow.errors import CxrflowError
from cxrflow.files import whole_file, whole_folder
from cxrflow.home import Home, sqlite_uri

_OWN = "/.cxrflow/artifacts"
# MLflow records where files lie as absolute URIs, and has no call that changes them.
_LOCATIONS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


def prepare_database(home: Home) -> None:
    try:
        if _foreign_roots(home) != []:
            with FileLock(home.state / "mlflow.lock"):
                if _foreign_roots(home) is None:
                    _create(home)
                _relocate(home, _foreign_roots(home) or [])
    except sqlite3.Error as error:
        raise CxrflowError(f"{home.database} cannot be used: {error}") from error


def _foreign_roots(home: Home) -> list[str] | None:
    """Where the workspace's artifacts lay before it was moved. None if there is no finished database."""
    if not home.database.exists():
        return None
    with closing(sqlite3.connect(home.database, timeout=60)) as database:
        if not database.execute("SELECT 1 FROM sqlite_master WHERE name = 'experiments'").fetchone():
            return None
        roots = [root or "" for (root,) in database.execute("SELECT artifact_location FROM experiments")]
    if not roots:  # MLflow adds its default experiment last, so this one was cut short, and holds nothing.
        return None
    return [
        root for root in roots if root.startswith("file:") and root.endswith(_OWN) and root != home.artifacts.as_uri()
    ]


def _create(home: Home) -> None:
    """MLflow's migrations cannot be taken up again once interrupted, so they run on a scratch file."""
    with whole_file(home.database) as scratch:
        try:
            MlflowClient(uri := sqlite_uri(scratch), uri).search_registered_models()
        finally:
            scratch.with_name(f"{scratch.name}-journal").unlink(missing_ok=True)
        home.database.with_name(f"{home.database.name}-journal").unlink(missing_ok=True)


def _relocate(home: Home, roots: list[str]) -> None:
    with closing(sqlite3.connect(home.database, timeout=60)) as database, database:
        runs = [run for (run,) in database.execute("SELECT run_uuid FROM runs")]
        for root in roots:
            _bring_over(runs, Path(url2pathname(urlsplit(root).path)), home.artifacts)
            for table, column in _LOCATIONS:
                database.execute(
                    f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                    f"WHERE substr({column}, 1, length(:old)) = :old",
                    {"old": root, "new": home.artifacts.as_uri()},
                )


def _bring_over(runs: list[str], theirs: Path, ours: Path) -> None:
    """In a copy, release 0.1.0 went on writing to the original."""
    for run in runs:
        if (theirs / run).is_dir() and not (ours / run).exists():
            with whole_folder(ours / run) as scratch:
                shutil.copytree(theirs / run, scratch, dirs_exist_ok=True)
