"""What decoding tells about each file: its size, tags, statistics and thumbnail, or why it is unreadable."""

import uuid
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from cxrflow.data.cache.pixels import decoded_folder, read_unchanged, thumbnail_store
from cxrflow.errors import CxrflowError, ImageError
from cxrflow.files import whole_file
from cxrflow.imaging.decode import decode
from cxrflow.imaging.parallel import in_chunks
from cxrflow.imaging.radiograph import Grey, Tags
from cxrflow.imaging.statistics import STATISTICS, describe
from cxrflow.imaging.transforms import thumbnail

TAGS = [field.name for field in fields(Tags)]
_SCHEMA = pa.schema(
    [(name, pa.string()) for name in ("hash", "error", "detail", *TAGS)]
    + [(name, pa.float64()) for name in ("width", "height", *STATISTICS)]
)


def scan(paths: Mapping[str, Path], cache: Path) -> pd.DataFrame:
    """A row for each hash in `paths`, indexed by hash."""
    folder = decoded_folder(cache) / "facts"
    thumbnails = thumbnail_store(cache)
    tables = [_SCHEMA.empty_table()]
    for part in sorted(folder.glob("*.parquet")):
        try:
            tables.append(pq.ParquetFile(part, page_checksum_verification=True).read().select(_SCHEMA.names))
        except (pa.ArrowException, OSError, KeyError):  # Damaged, or made before a tag was read.
            part.unlink()
    known = pa.concat_tables(tables)
    decoded = set(known["hash"].to_pylist())
    unreadable = set(known.filter(known["error"].is_valid())["hash"].to_pylist())
    lost = set(thumbnails.missing(paths)) - unreadable
    new = [key for key in paths if key in lost or key not in decoded]

    for keys, results in in_chunks(lambda key: _examine(paths[key], key), new, "reading images", 1024):
        thumbnails.add({key: small for key, (_, small) in zip(keys, results, strict=True) if small is not None})
        tables.append(pa.Table.from_pylist([facts for facts, _ in results], _SCHEMA))
        with whole_file(folder / f"{uuid.uuid4().hex}.parquet") as scratch:
            pq.write_table(tables[-1], scratch, write_page_checksum=True)
    facts = pa.concat_tables(tables).to_pandas().drop_duplicates("hash", keep="last")
    return facts.set_index("hash").loc[list(paths)]


def _examine(path: Path, key: str) -> tuple[dict[str, object], Grey | None]:
    try:
        image = decode(read_unchanged(path, key))
    except ImageError as error:
        if isinstance(cause := error.__cause__, OSError) and cause.filename:
            # This says nothing about the content, so it must not be remembered under its hash.
            raise CxrflowError(f"a file under data/ cannot be read: {cause.strerror}") from error
        return {"hash": key, "error": error.code, "detail": str(error)}, None
    small = thumbnail(image.pixels)
    return {"hash": key, "width": image.width, "height": image.height, **vars(image.tags), **describe(small)}, small
