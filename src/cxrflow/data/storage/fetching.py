"""Downloading a public set from its publisher, and adding it."""

import shutil
import zipfile
from pathlib import Path

import httpx

from cxrflow import progress
from cxrflow.data.addition import Addition
from cxrflow.data.sources.public_sets import public_set
from cxrflow.data.storage.adding import add_source
from cxrflow.errors import CxrflowError, first_line
from cxrflow.files import whole_folder
from cxrflow.home import Home


def fetch_source(home: Home, name: str, replace: bool = False) -> Addition:
    chosen, name = public_set(name), name.lower()
    folder = home.cache / "downloads" / name
    if not folder.exists():  # A finished download is kept until it has been added.
        with whole_folder(folder) as scratch:
            if chosen.kaggle:
                _from_kaggle(chosen.kaggle, scratch)
            elif chosen.archive:
                _from_archive(chosen.archive, scratch)
    added = add_source(home, str(folder), name, replace)
    shutil.rmtree(folder)
    return added


def _from_kaggle(handle: str, folder: Path) -> None:
    import kagglehub

    try:
        with progress.bar("downloading from Kaggle", None) as advance:
            advance(0)
            download = kagglehub.dataset_download if "/" in handle else kagglehub.competition_download
            download(handle, output_dir=str(folder))
    except Exception as error:  # The client's errors have no common base.
        raise CxrflowError(f"Kaggle did not give {handle}: {first_line(error)}") from error


def _from_archive(url: str, folder: Path) -> None:
    archive = folder / ".download.zip"
    try:
        with httpx.stream("GET", url, follow_redirects=True, timeout=60) as response, archive.open("wb") as file:
            response.raise_for_status()
            with progress.bar("downloading", int(response.headers.get("content-length", 0)) or None) as advance:
                for chunk in response.iter_bytes():
                    advance(file.write(chunk))
        with zipfile.ZipFile(archive) as opened:
            opened.extractall(folder)
    except (httpx.HTTPError, zipfile.BadZipFile) as error:
        raise CxrflowError(f"{url} could not be downloaded: {first_line(error)}") from error
    archive.unlink()
