"""Finding the files in a user's folder."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from cxrflow.errors import CxrflowError

MAX_DEPTH = 32
_OTHER_FILES = frozenset(
    {"csv", "tsv", "xlsx", "xls", "ods", "txt", "md", "pdf", "doc", "docx", "htm", "html", "json", "xml", "yaml", "yml"}
    | {"zip", "gz", "tar", "py", "ipynb", "exe", "dll", "ini", "inf", "log", "db", "dicomdir", "readme", "license"}
)


def wanted(file: str) -> bool:
    """False for what operating systems, editors and version control leave in a folder."""
    return not any(
        part.startswith((".", "~$")) or part.endswith(".dvc") or part in ("__MACOSX", "Thumbs.db", "dvc.yaml")
        for part in file.split("/")
    )


def may_be_image(file: str) -> bool:
    """DICOM files go by any name, so only what is plainly something else is passed over."""
    return file.rpartition("/")[2].rpartition(".")[2].lower() not in _OTHER_FILES


def walk(root: Path) -> list[str]:
    """The files under `root`. Links are followed, except those that lead back up."""

    def visit(folder: Path, prefix: str, above: tuple[Path, ...]) -> list[str]:
        if (real := folder.resolve()) in above:
            return []
        if len(above) > MAX_DEPTH:
            raise CxrflowError(f"{root} has folders nested more than {MAX_DEPTH} deep")
        files = []
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            if not wanted(entry.name):
                continue
            if re.search("[\ud800-\udfff]", entry.name):
                raise CxrflowError(f"the name of {entry.path!a} is not valid UTF-8: rename it")
            if entry.is_dir():
                files += visit(Path(entry.path), f"{prefix}{entry.name}/", (*above, real))
            elif entry.is_file():
                files.append(prefix + entry.name)
            elif entry.is_symlink():
                raise CxrflowError(f"{entry.path} links to a file that is not there")
        return files

    return visit(root, "", ()) if root.exists() else []


def image_files(paths: Sequence[Path]) -> list[Path]:
    """A file that is named is always taken. In a folder, tables and notes are passed over."""
    files = []
    for path in paths:
        files += [path / file for file in walk(path) if may_be_image(file)] if path.is_dir() else [path]
    if not files:
        raise CxrflowError(f"there are no images in {paths[0]}")
    return files
