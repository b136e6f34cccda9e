"""Whether a version's bundle fails its checks. A check gives what is wrong, or None.

A fault is kept in a tag, for those who cannot look: MLflow's server has no OpenVINO, and can only verify checksums.
"""

import hashlib
import json
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from mlflow.artifacts import list_artifacts

from cxrflow.errors import BrokenBundleError, CxrflowError, NewerFormatError
from cxrflow.home import Home
from cxrflow.model_version import Version
from cxrflow.registry.downloads import BUNDLE, download

Check = Callable[[Home, Version], str | None]
FAULT = "bundle_fault"
_MISSING, _CORRUPT = "its files are missing", "its files are not those that were evaluated"
_INDEX = "bundle.json"


def as_noted(_: Home, version: Version) -> str | None:
    return version.tags.get(FAULT)


def by_loading(home: Home, version: Version) -> str | None:
    """As an endpoint that starts now would: from the registry's files, and not from a local copy."""
    from cxrflow.registry.bundles import load_bundle

    def load(folder: Path) -> str | None:
        try:
            load_bundle(home, version, folder)
        except BrokenBundleError as error:
            if isinstance(error.__cause__, NewerFormatError):
                return as_noted(home, version)
            return str(error.__cause__).replace("on this machine", "on the machine that last checked it")
        return None

    return _examine(home, version, load)


def by_loading_all_but(loaded: Version | None) -> Check:
    """For an endpoint, which knows that what it serves is sound."""
    return lambda home, version: None if loaded and loaded.key == version.key else by_loading(home, version)


def by_checksums(destination: str, home: Home, version: Version) -> str | None:
    """Inside MLflow's server, and only of the files that it holds itself: anyone may name a version's source.

    `destination` is where it keeps them.
    """
    noted, (scheme, _, path) = as_noted(home, version), version.source.partition(":/")
    if scheme == "mlflow-artifacts" and destination and not path.startswith("/"):
        version = replace(version, source=f"{destination.rstrip('/')}/{path}")
    elif scheme != "file":
        return noted
    return _examine(home, version, lambda _: None if noted in (_MISSING, _CORRUPT) else noted)


def _examine(home: Home, version: Version, further: Callable[[Path], str | None]) -> str | None:
    """That it cannot be reached from here says nothing about it."""
    try:
        listed = list_artifacts(f"{version.source}/{BUNDLE}", tracking_uri=home.tracking_uri)
    except Exception:  # Each kind of artifact store has errors of its own.
        return as_noted(home, version)
    if not listed:
        return _MISSING
    with tempfile.TemporaryDirectory() as scratch:
        try:
            folder = download(home, version, BUNDLE, Path(scratch) / "bundle")
            return further(folder) if _is_intact(folder) else _CORRUPT
        except CxrflowError:
            return as_noted(home, version)


def _is_intact(folder: Path) -> bool:
    """Whatever its format, which may be newer than the server's cxrflow."""
    try:
        files = json.loads((folder / _INDEX).read_bytes())["files"].items()
        return all(hashlib.sha256((folder / Path(name).name).read_bytes()).hexdigest() == sha for name, sha in files)
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return False
