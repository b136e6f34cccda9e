"""Finding the files in a user's folder."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from cxrflow.errors import CxrflowError

MAX_DEPTH = 32
MAX_VISITS = 4  # Two links to a folder at each level would double the files with every level.
_OTHER_FILES = frozenset(
    {"csv", "tsv", "xlsx", "xls", "ods", "txt", "md", "pdf", "doc", "docx", "htm", "html", "json", "xml", "yaml", "yml"}
    | {
        "zip",
        "gz",
        "bz2",
        "xz",
        "tar",
        "py",
        "ipynb",
        "exe",
        "dll",
        "ini",
        "inf",
        "log",
        "db",
        "dicomdir",
        "readme",
        "license",
    }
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


def walk(root: Path, keep_dangling: bool = False) -> list[str]:
    """The files under `root`. Links are followed, except to a folder that holds the link or `root`."""
    visits = Counter[Path]()
    named = Path(os.path.abspath(root))  # noqa: PTH100 (if it is a link, this is where the link lies)

    def visit(folder: Path, prefix: str, above: tuple[Path, ...]) -> list[str]:
        real = folder.resolve()
        if above and any(passed.is_relative_to(real) for passed in (*above, named)):
            return []
        if len(above) > MAX_DEPTH:
            raise CxrflowError(f"{root} has folders nested more than {MAX_DEPTH} deep")
        visits[real] += 1
        if visits[real] > MAX_VISITS:
            raise CxrflowError(f"links in {root} lead to {real} more than {MAX_VISITS} times: remove the spare ones")
        files = []
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            if not wanted(entry.name):
                continue
            if re.search("[\ud800-\udfff]", entry.name):
                raise CxrflowError(f"the name of {entry.path!a} is not valid UTF-8: rename it")
            if entry.is_symlink() and not Path(entry.path).exists():
                if not keep_dangling:
                    raise CxrflowError(f"{entry.path} links to a file that is not there")
                files.append(prefix + entry.name)
            elif entry.is_dir():
                files += visit(Path(entry.path), f"{prefix}{entry.name}/", (*above, real))
            elif entry.is_file():
                files.append(prefix + entry.name)
        return files

    return visit(root, "", ()) if root.exists() else []


def image_files(paths: Sequence[Path]) -> list[Path]:
    """A file that is named is always taken. In a folder, tables and notes are passed over."""
    files = []
    for path in paths:
        if path.is_dir():
            files += [path / file for file in walk(path, keep_dangling=True) if may_be_image(file)]
        else:
            files.append(path)
    if not files:
        raise CxrflowError(f"there are no images in {paths[0]}")
    return files
