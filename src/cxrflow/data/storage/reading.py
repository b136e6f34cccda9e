"""A version, as a step reads it: from `data/` or, in a pod, object by object from the remote."""

import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from cxrflow.data.cache.pixels import Fetch, content_hash
from cxrflow.data.sources.amendments import FILE
from cxrflow.data.sources.files import SourceFiles, by_source, parts_of
from cxrflow.data.sources.spreadsheet import is_table
from cxrflow.data.storage import history, versions
from cxrflow.data.storage.publishing import open_remote
from cxrflow.errors import CxrflowError, FetchError, ImageError
from cxrflow.home import Home
from cxrflow.imaging.radiograph import check_bytes
from cxrflow.object_store import CONNECTIONS, Prefix


@dataclass(frozen=True)
class Objects:
    """DVC's objects on the remote. Each is checked against its hash."""

    remote: Prefix

    def read(self, name: str, check: Callable[[int], None] = lambda _: None) -> bytes:
        what = f"data version {name}" if name.endswith(".dir") else f"object {name}"
        try:
            content = self.remote.read(f"files/md5/{name[:2]}/{name[2:]}", check=check)
        except ImageError:
            raise
        except CxrflowError as error:
            raise FetchError(f"{what} cannot be fetched: {error}") from error
        if content_hash(content) != name.removesuffix(".dir"):
            raise FetchError(f"{what} is corrupt in {self.remote.url}: delete it there, and publish again")
        return content

    def image(self, key: str) -> bytes:
        return self.read(key, check_bytes)


def remote_images(home: Home) -> Fetch:
    return Objects(open_remote(home)).image


def make_readable(home: Home, version: str) -> Fetch | None:
    """Returns the way to its images, if that is not through `data/`."""
    if _is_remote(home, version):
        return remote_images(home)
    versions.ensure(home, version)
    return None


def sources_of(home: Home, version: str) -> dict[str, SourceFiles]:
    """A pod downloads their tables, and nothing else."""
    if not _is_remote(home, version):
        return by_source(home.data, versions.listing(home, version))
    objects, folder = Objects(open_remote(home)), home.cache / "tables"
    listing = {entry["relpath"]: entry["md5"] for entry in json.loads(objects.read(history.resolve(home, version)))}
    sources = by_source(home.data, listing, folder.joinpath, objects.image)
    tables = {source.files[FILE] for source in sources.values() if FILE in source.files}
    for part in (part for source in sources.values() for part in parts_of(source.files).values()):
        tables |= {key for file, key in part.items() if is_table(file)}
    folder.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(CONNECTIONS) as pool:
        list(pool.map(lambda key: (folder / key).write_bytes(objects.read(key)), tables))
    return sources


def _is_remote(home: Home, version: str) -> bool:
    return home.settings.stateless and not versions.holds(home, version)
