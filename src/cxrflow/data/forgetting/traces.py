"""What a workspace has worked out from a patient's images: caches, reports, the record of splits and logs."""

import csv
import shutil
from collections.abc import Set
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from cxrflow.data.cache.pixels import decoded_folder
from cxrflow.data.cache.pruning import TRAINED
from cxrflow.data.cache.store import keep_only
from cxrflow.data.forgetting.search import Patient
from cxrflow.data.forgetting.sources import mentions
from cxrflow.data.splitting import record
from cxrflow.files import whole_file
from cxrflow.home import Home

_REPORTS = ("reports/*/*/*.csv", "evaluations/*.csv", "crossval/*/*.csv")


def erase_from_reports(home: Home, patient: Patient, files: Set[str], erase: bool) -> dict[str, int]:
    """Returns the number of rows in each."""
    counts = {}
    for path in sorted(path for pattern in _REPORTS for path in home.state.glob(pattern)):
        with path.open(newline="", encoding="utf-8") as stream:
            header, *rows = list(csv.reader(stream)) or [[]]
        kept = [row for row in rows if not _is_theirs(dict(zip(header, row, strict=False)), patient, files)]
        # A left-out image's detail may name the file that it overlaps.
        kept = [["" if cell.partition(" picture as ")[2] in files else cell for cell in row] for row in kept]
        if len(kept) < len(rows):
            counts[path.relative_to(home.root).as_posix()] = len(rows) - len(kept)
        if erase and kept != rows:
            with whole_file(path) as scratch, scratch.open("w", newline="", encoding="utf-8") as stream:
                csv.writer(stream).writerows([header, *kept])
    return counts


def _is_theirs(row: dict[str, str], patient: Patient, files: Set[str]) -> bool:
    theirs = row.get("patient") in patient.names and row.get("source") in {*patient.sources, "folder"}
    return theirs or row.get("file", "").removeprefix("'") in files


def without_patient(placements: pd.DataFrame, patient: Patient, positions: Set[float]) -> pd.DataFrame:
    """A recipe may have put the id under another name. The patient's images then share its position."""
    anchors = placements.index.to_series()
    renamed = anchors.str.replace(r"^patient:[^/]*/", "", regex=True).isin(patient.ids) & placements["position"].isin(
        positions
    )
    return placements[~(anchors.isin(anchors_of(patient)) | renamed)]


def anchors_of(patient: Patient) -> list[str]:
    return [*(f"patient:{name}" for name in patient.names), *(f"image:{key}" for key in patient.images)]


def positions_of(placements: pd.DataFrame, patient: Patient) -> set[float]:
    return set(placements.loc[placements.index.isin(anchors_of(patient)), "position"])


def erase_traces(home: Home, patient: Patient, files: Set[str], kept: Set[str]) -> None:
    """`kept` are the objects that some version still holds."""
    placements = record.read_record(home.splits)
    if len(left := without_patient(placements, patient, positions_of(placements, patient))) < len(placements):
        record.write_record(home.splits, left)
    words = patient.ids | {file.rpartition("/")[2] for file in files}
    logs = [log for log in home.logs.glob("*") if log.is_file() and mentions(log.read_bytes(), words)]
    # Of `data check`, of a killed run, of `dvc repro`, and of any command that was killed while it wrote.
    outputs = home.root.glob("outputs/*") if (home.root / "outputs/ingest/manifest.parquet").exists() else []
    _delete([*logs, home.state / "checks", home.state / "pipeline", *outputs, *home.state.rglob(".partial-*")])
    _erase_from_cache(home.cache, kept)


def _erase_from_cache(cache: Path, kept: Set[str]) -> None:
    """What is known of the other images stays, since it takes hours to work out."""
    decoded = decoded_folder(cache)
    learned = (path for pattern in TRAINED if pattern != "backbones/*" for path in cache.glob(pattern))
    _delete(
        [*(set(cache.glob("decoder-*")) - {decoded}), *learned, cache / "downloads", decoded / "draft-copies.parquet"]
    )
    for folder in filter(Path.is_dir, decoded.glob("*")):
        keep_only(folder, kept.__contains__)
    for path in list(decoded.rglob("*.parquet")):
        try:
            table = pq.read_table(path, page_checksum_verification=True)
        except (pa.ArrowException, OSError):
            path.unlink()
            continue
        if not all(wanted := [key in kept for key in table["hash"].to_pylist()]):
            with whole_file(path) as scratch:
                pq.write_table(table.filter(pa.array(wanted)), scratch, write_page_checksum=True)


def _delete(paths: list[Path]) -> None:
    for path in paths:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
