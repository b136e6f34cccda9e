"""Carrying the files of a recipe's own network from the machine that submits it to the pods, in the object store."""

import re
import tempfile
import zipfile
from pathlib import Path

from cxrflow.data.storage.publishing import open_remote
from cxrflow.errors import CxrflowError
from cxrflow.files import whole_folder
from cxrflow.home import Home
from cxrflow.recipes.schema import Recipe
from cxrflow.training.networks import is_own, with_network
from cxrflow.training.networks.own import HUB, files_of
from cxrflow.training.networks.weights import digest_of

_SENT = re.compile(r"remote://([0-9a-f]{64})/([^/.][^/]*)")


def sent(home: Home, recipe: Recipe) -> Recipe:
    """The recipe, naming its files by their hash in the remote. A schedule keeps those that it was made with."""
    key, place = _brought(recipe)
    if not place or place.startswith(HUB):
        return recipe
    remote, path = open_remote(home), Path(place)
    digest = digest_of(path)
    if not remote.names(name := _archive(digest, path.name)):
        with tempfile.NamedTemporaryFile(dir=home.state) as scratch:
            with zipfile.ZipFile(scratch.name, "w", strict_timestamps=False) as archive:
                for inside, file in files_of(path).items():
                    archive.write(file, inside)
            remote.upload(Path(scratch.name), name)
    return with_network(recipe, **{key: f"remote://{digest.removeprefix('sha256:')}/{path.name}"})


def fetched(home: Home, recipe: Recipe) -> Recipe:
    """The files may be code, so none but those that were sent are taken."""
    key, place = _brought(recipe)
    if not (found := _SENT.fullmatch(place or "")):
        return recipe
    digest, name = f"sha256:{found[1]}", found[2]
    with whole_folder(folder := home.cache / "brought" / found[1]) as scratch:
        packed = open_remote(home).download(_archive(digest, name), scratch / ".zip")
        with zipfile.ZipFile(packed) as archive:
            archive.extractall(scratch)
        packed.unlink()
        if digest_of(scratch / name) != digest or set(scratch.rglob("*")) - _within(scratch / name):
            raise CxrflowError(f"{name} in the remote is not what was sent: delete {_archive(digest, name)} there")
    return with_network(recipe, **{key: str(folder / name)})


def _within(path: Path) -> set[Path]:
    """The files that its digest covers, and their folders."""
    return {place for file in files_of(path).values() for place in (file, *file.parents)}


def _brought(recipe: Recipe) -> tuple[str, str | None]:
    key = "code" if recipe.network.code else "weights"
    return key, getattr(recipe.network, key) if is_own(recipe) else None


def _archive(digest: str, name: str) -> str:
    return f"networks/{digest.removeprefix('sha256:')}/{name}.zip"
