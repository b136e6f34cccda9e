"""Fetching a version's bundle."""

import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from mlflow.artifacts import download_artifacts

from cxrflow.errors import BrokenBundleError, CxrflowError, first_line
from cxrflow.home import Home
from cxrflow.inference.bundle import INDEX, Bundle
from cxrflow.inference.predictor import Predictor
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


def load_bundle(home: Home, version: Version, folder: Path | None = None) -> Predictor:
    """From the local copy. One that does not load is dropped and fetched once more."""
    folder = folder or home.cache / "bundles" / version.key
    if folder.exists():
        with suppress(CxrflowError):
            return Predictor(folder)
        shutil.rmtree(folder, ignore_errors=True)
    download(home, version, BUNDLE, folder)
    try:
        return Predictor(folder)
    except CxrflowError as error:
        shutil.rmtree(folder, ignore_errors=True)
        raise BrokenBundleError(f"{version}: {error}") from error


def read_index(home: Home, version: Version) -> Bundle:
    """What a bundle says of itself, without its networks."""
    with tempfile.TemporaryDirectory() as scratch:
        return Bundle.read(download(home, version, f"{BUNDLE}/{INDEX}", Path(scratch) / INDEX).parent)
