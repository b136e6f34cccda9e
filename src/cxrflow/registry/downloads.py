"""Fetching a version's files. MLflow's server imports this, and has none of the predictor's libraries."""

import tempfile
from contextlib import suppress
from pathlib import Path

from mlflow.artifacts import download_artifacts

from cxrflow.errors import CxrflowError, first_line
from cxrflow.home import Home
from cxrflow.model_version import Version
from cxrflow.registry.connection import without_password

BUNDLE = "data/bundle"  # Where MLflow's pyfunc layout keeps it.


def download(home: Home, version: Version, inside: str, target: Path) -> Path:
    """Fetch a file or folder of a version, whole or not at all, unless `target` is already there."""
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".partial-") as scratch:
            try:
                uri = home.tracking_uri
                fetched = download_artifacts(f"{version.source}/{inside}", dst_path=scratch, tracking_uri=uri)
            except Exception as error:  # Each kind of artifact store has errors of its own.
                raise CxrflowError(f"{version} cannot be downloaded: {without_password(first_line(error))}") from error
            with suppress(OSError):  # Another process was quicker.
                Path(fetched).rename(target)
    return target
