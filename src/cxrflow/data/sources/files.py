"""The files of a source: its exports, and those of them that no reader should see."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from cxrflow.data import reasons
from cxrflow.data.cache.pixels import Fetch, file_hashes
from cxrflow.data.sources.amendments import FILE, Amendments
from cxrflow.data.sources.entry import Folder
from cxrflow.errors import CxrflowError
from cxrflow.imaging.folders import may_be_image, walk, wanted

# A later addition that could not be merged with the first lies in `+2/`, `+3/` and so on.
_PART = re.compile(r"\+\d+/")
_MASKS = re.compile(r"(masks?|(^|/)(lung[ _-]?)?segmentations?)([ _-]?\d+)?/|[ _-]mask\.\w+$", re.IGNORECASE)

Hashes = Mapping[str, str]  # A file's path, and the hash of its content.


@dataclass(frozen=True)
class SourceFiles:
    root: Path
    files: Hashes
    stored: Callable[[str], Path] | None = None  # Where a hash's content is, if the files are not under `root`.
    typed: Amendments | None = None  # With this command.
    kept: Amendments | None = None  # In the place of those in its own file.
    fetch: Fetch | None = None  # Of its images, if they are not on this machine.

    @classmethod
    def under(cls, folder: Path, typed: Amendments | None = None) -> "SourceFiles":
        if not folder.is_dir() or not (files := file_hashes(folder, walk(folder))):
            raise CxrflowError(f"{folder} is not a folder of X-rays")
        return cls(folder.resolve(), files, typed=typed)

    @property
    def name(self) -> str:
        return self.root.name

    def place(self, file: str) -> Path:
        return self.stored(self.files[file]) if self.stored else self.root / file

    @cached_property
    def amendments(self) -> Amendments:
        kept = self.kept or (Amendments.read(self.place(FILE)) if FILE in self.files else Amendments())
        return self.typed.over(kept) if self.typed else kept

    @cached_property
    def parts(self) -> dict[str, dict[str, str]]:
        return parts_of(self.files) or {"": {}}

    def set_aside(self, prefix: str) -> dict[str, str]:
        """Masks, and an archive's second copy of itself."""
        files, aside = self.parts[prefix], {}
        # A folder that holds every image, such as `Lung Segmentation`, does not hold masks alone.
        wrapper = posixpath.commonpath(
            [posixpath.dirname(file.lstrip("/")) for file in files if may_be_image(file)] or [""]
        )
        for file, key in files.items():
            path = file.split("/")
            if _MASKS.search(file.removeprefix(wrapper)):
                aside[file] = reasons.MASK
            elif not wanted(file):
                aside[file] = reasons.NOT_IMAGE
            elif any(files.get("/".join(path[:at] + path[at + 1 :])) == key for at in range(len(path) - 2)):
                aside[file] = reasons.DUPLICATE
        return aside

    def folder(self, prefix: str) -> Folder:
        shown = sorted(self.parts[prefix].keys() - self.set_aside(prefix).keys())
        return Folder(lambda file: self.place(prefix + file), shown, amendments=self.amendments)


def parts_of(files: Hashes) -> dict[str, dict[str, str]]:
    parts: dict[str, dict[str, str]] = defaultdict(dict)
    for file, key in files.items():
        if file != FILE:
            prefix = part[0] if (part := _PART.match(file)) else ""
            parts[prefix][file.removeprefix(prefix)] = key
    return dict(sorted(parts.items()))


def by_source(
    data: Path, files: Hashes, stored: Callable[[str], Path] | None = None, fetch: Fetch | None = None
) -> dict[str, SourceFiles]:
    """Each folder of `data` is a source."""
    sources: dict[str, dict[str, str]] = defaultdict(dict)
    for file, key in sorted(files.items()):
        name, slash, inside = file.partition("/")
        if slash:
            sources[name][inside] = key
    return {name: SourceFiles(data / name, inside, stored, fetch=fetch) for name, inside in sources.items()}


def source_named(sources: Mapping[str, SourceFiles], name: str) -> SourceFiles:
    if name not in sources:
        raise CxrflowError(
            f"there is no source {name} (the workspace has {', '.join(sources) or 'none'}): "
            "`cxrflow data add PATH` adds one"
        )
    return sources[name]
