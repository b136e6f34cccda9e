"""The workspace's DVC repository: its cache of objects, and its remote."""

import copy
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cxrflow.data.cache.pixels import content_hash, file_hash
from cxrflow.errors import CxrflowError, first_line
from cxrflow.files import read_json, sync_all, whole_file, write_text
from cxrflow.home import Home
from cxrflow.imaging.parallel import in_chunks


@dataclass(frozen=True)
class _KnownHashes:
    """DVC's memory of files' hashes. By itself it misses an edit that keeps a file's size and time.

    So it is also shown when the file's status last changed, which no program can set back.
    """

    state: Any

    def get_many(self, paths: Iterable[str], fs: Any, infos: Mapping[str, dict[str, Any]]) -> Any:
        return self.state.get_many(paths, fs, {path: self._stamped(info) for path, info in infos.items()})

    def save_many(self, items: Iterable[tuple[str, Any, dict[str, Any] | None]], fs: Any) -> None:
        self.state.save_many(((path, key, info and self._stamped(info)) for path, key, info in items), fs)

    @staticmethod
    def _stamped(info: dict[str, Any]) -> dict[str, Any]:
        return info | {"mtime": (info["mtime"], info["created"])}  # `created` is st_ctime.


@dataclass(frozen=True)
class Repository:
    home: Home
    dvc: Any

    def path(self, name: str) -> Path:
        return Path(self.dvc.cache.local.oid_to_path(name))

    def commit(self) -> str:
        """Put `data/` in the cache, as `dvc add` does, and return its version. `data.dvc` stays as it is."""
        from dvc_data.hashfile.build import build
        from dvc_data.hashfile.transfer import transfer

        cache = self.dvc.cache.local
        strict = copy.copy(cache)
        strict.state = _KnownHashes(cache.state)
        staging, _, tree = build(strict, str(self.home.data), self.dvc.fs, "md5", ignore=self.dvc.dvcignore)
        self.is_sound(version := str(tree.hash_info.value))
        if (copied := transfer(staging, cache, {tree.hash_info}, shallow=False)).failed:
            raise CxrflowError(f"{self.home.data} could not be copied to DVC's cache: is the disk full?")
        self.sync([version, *(key.value for key in copied.transferred)])
        return version

    def listing(self, version: str) -> dict[str, str]:
        """The path and content hash of every file in a version."""
        if not self.is_sound(version):
            raise CxrflowError(f"data version {version} is not in this workspace: `cxrflow data pull` fetches it")
        return {entry["relpath"]: entry["md5"] for entry in read_json(self.path(version))}

    def versions(self) -> list[str]:
        """Every one in the cache, whether or not the history has it."""
        return sorted(name for name in self.dvc.cache.local.all() if name.endswith(".dir") and self.is_sound(name))

    def store(self, content: bytes, suffix: str = "") -> str:
        """Put an object in the cache, and return its name."""
        if not self.is_sound(name := content_hash(content) + suffix):
            with whole_file(self.path(name)) as scratch:
                scratch.write_bytes(content)
                scratch.chmod(0o444)
        return name

    def store_listing(self, files: Mapping[str, str]) -> str:
        """The version that `data/` would have with these files."""
        from dvc_data.hashfile.tree import Tree

        return self.store(
            Tree.from_list([{"relpath": file, "md5": key} for file, key in files.items()]).as_bytes(), ".dir"
        )

    def is_sound(self, name: str) -> bool:
        """DVC trusts what is in its cache. An object that fails its hash is removed, so that it can be replaced."""
        path = self.path(name)
        if path.exists() and file_hash(path) != name.removesuffix(".dir"):
            path.unlink()
        return path.exists()

    def lacking(self, names: Iterable[str], files: Mapping[str, str]) -> list[str]:
        """The objects that are missing or corrupt, once those that `files` under `data/` hold have been repaired."""
        originals = {name: self.home.data / file for file, name in files.items()}

        def is_held(name: str) -> bool:
            if not self.is_sound(name) and name in originals and originals[name].is_file():
                with whole_file(self.path(name)) as scratch:
                    shutil.copyfile(originals[name], scratch).chmod(0o444)
                return self.is_sound(name)
            return self.path(name).exists()

        checked = in_chunks(is_held, sorted(set(names)), "verifying")
        return [name for chunk, held in checked for name, sound in zip(chunk, held, strict=True) if not sound]

    def require_copies(self, files: Mapping[str, str]) -> None:
        """Make sure that a sound copy of each of these files under `data/` is in the cache."""
        if self.lacking(files.values(), files):
            raise CxrflowError("a file under data/ changed while it was being versioned: run the command again")

    def sync(self, names: Iterable[str]) -> None:
        """DVC leaves it to the system when an object reaches the disk."""
        sync_all(each for path in map(self.path, names) for each in (path, path.parent, path.parent.parent))

    def passes_over(self, folder: Path) -> bool:
        return folder.is_symlink() or (folder / ".dvc").exists() or self.dvc.dvcignore.is_ignored_dir(str(folder))

    @property
    def has_remote(self) -> bool:
        return "remote" in self.dvc.config["core"]

    def fetch(self, names: Iterable[str]) -> None:
        """What the remote lacks stays missing."""
        from dvc_data.hashfile.hash_info import HashInfo

        if self.has_remote and (wanted := [HashInfo("md5", name) for name in names]):
            self.dvc.cloud.pull(wanted)


@contextmanager
def open_repository(home: Home) -> Iterator[Repository]:
    from botocore.exceptions import BotoCoreError, ClientError
    from dvc.exceptions import DvcException
    from dvc.repo import Repo
    from dvc_data.hashfile.build import IgnoreInCollectedDirError

    _initialise(home.root)
    # DVC's index holds file names. By default it lies in /var/tmp.
    core = {"site_cache_dir": str(home.cache / "dvc"), "check_update": False, "analytics": False}
    config: dict[str, Any] = {"core": core}
    if not (home.root / ".git").exists():
        core["no_scm"] = True
    if url := home.settings.data_remote:
        config = {"core": {**core, "remote": "cxrflow"}, "remote": {"cxrflow": {"url": url, "verify": True}}}
    try:
        with Repo(str(home.root), config=config) as repository:
            yield Repository(home, repository)
    except (DvcException, IgnoreInCollectedDirError, BotoCoreError, ClientError) as error:
        raise CxrflowError(f"DVC: {first_line(error)}") from error


def _initialise(root: Path) -> None:
    """What `dvc init --no-scm` writes, and what keeps patient data out of any git repository around it."""
    for name, line in (".gitignore", b"/data"), (".dvcignore", b"/.cxrflow"):
        text = (root / name).read_bytes() if (root / name).exists() else b""
        if not {line, line + b"/"} & set(text.splitlines()):
            with (root / name).open("ab") as ignored:
                ignored.write(b"\n" * bool(text) + line + b"\n")
    if not (root / ".dvc" / "config").exists():
        write_text(root / ".dvc" / ".gitignore", "/config.local\n/tmp\n/cache\n")
        write_text(
            root / ".dvc" / "config", "[core]\n    no_scm = true\n    analytics = false\n    check_update = false\n"
        )
