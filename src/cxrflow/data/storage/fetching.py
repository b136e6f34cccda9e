"""Downloading a public set from its publisher, and adding it. A download that is cut goes on where it stopped."""

import os
import shutil
import zipfile
import zlib
from pathlib import Path
from unittest import mock

import httpx

from cxrflow import progress
from cxrflow.data.outcomes import Addition
from cxrflow.data.sources import read_source
from cxrflow.data.sources.files import SourceFiles
from cxrflow.data.sources.public_sets import public_set
from cxrflow.data.storage.adding import add_source
from cxrflow.errors import CxrflowError, first_line
from cxrflow.files import whole_folder, write_text
from cxrflow.home import Home
from cxrflow.imaging.folders import walk


def fetch_source(home: Home, name: str, replace: bool = False) -> Addition:
    """A sound download is kept until it has been added, or pruned."""
    chosen, name = public_set(name), name.lower()
    (folder := home.cache / "downloads" / name).mkdir(parents=True, exist_ok=True)
    files = _from_kaggle(chosen.kaggle, folder) if chosen.kaggle else _from_archive(chosen.archive or "", folder)
    try:
        read_source(SourceFiles(files, {file: file for file in walk(files)}), f"the download of {name}")
    except CxrflowError:
        shutil.rmtree(folder)  # The publisher may mend it.
        raise
    added = add_source(home, str(files), name, replace)
    shutil.rmtree(folder)
    return added


def _from_kaggle(handle: str, folder: Path) -> Path:
    """kagglehub resumes only in its own cache. On Colab and Kaggle it mounts the set elsewhere."""
    import kagglehub

    try:
        with (
            progress.bar("downloading from Kaggle", None) as advance,
            mock.patch.dict(os.environ, KAGGLEHUB_CACHE=str(folder)),
        ):
            advance(0)
            return Path((kagglehub.dataset_download if "/" in handle else kagglehub.competition_download)(handle))
    except Exception as error:  # The client's errors have no common base.
        if isinstance(error, ValueError | zipfile.BadZipFile | zlib.error):  # Whole, and no archive.
            shutil.rmtree(folder)
        raise CxrflowError(f"Kaggle did not give {handle}: {first_line(error)}") from error


def _from_archive(url: str, folder: Path) -> Path:
    if not (files := folder / "files").exists():
        try:
            with zipfile.ZipFile(_download(url, folder)) as archive, whole_folder(files) as scratch:
                archive.extractall(scratch)
        except httpx.HTTPError as error:
            raise CxrflowError(f"{url} could not be downloaded: {first_line(error)}; run it again to go on") from error
        except (zipfile.BadZipFile, zlib.error, EOFError) as error:
            shutil.rmtree(folder)
            raise CxrflowError(f"{url} gave no sound archive: {first_line(error)}") from error
        (folder / "archive.zip").unlink()
    return files


def _download(url: str, folder: Path) -> Path:
    """The server sends the rest if the file is still the same, and otherwise all of it."""
    archive, stamp = folder / "archive.zip", folder / "stamp"
    headers = {"Accept-Encoding": "identity"}
    if have := archive.stat().st_size if archive.exists() and stamp.exists() else 0:
        headers |= {"Range": f"bytes={have}-"} | ({"If-Range": stamp.read_text()} if stamp.stat().st_size else {})
    with httpx.stream("GET", url, headers=headers, follow_redirects=True, timeout=60) as response:
        if response.status_code == httpx.codes.REQUESTED_RANGE_NOT_SATISFIABLE:  # There is no more.
            return archive
        if not (rest := response.raise_for_status().status_code == httpx.codes.PARTIAL_CONTENT):
            tag = response.headers.get("etag", "W/")  # A weak one cannot be used for this.
            write_text(stamp, response.headers.get("last-modified", "") if tag.startswith("W/") else tag)
        size = int(response.headers.get("content-length", 0)) or None
        with archive.open("ab" if rest else "wb") as file, progress.bar("downloading", size) as advance:
            for chunk in response.iter_bytes():
                advance(file.write(chunk))
    return archive
