"""Loading a version's bundle."""

import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from cxrflow.errors import BrokenBundleError, CxrflowError
from cxrflow.home import Home
from cxrflow.inference.bundle import INDEX, Bundle
from cxrflow.inference.predictor import Predictor
from cxrflow.model_version import Version
from cxrflow.registry.downloads import BUNDLE, download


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
