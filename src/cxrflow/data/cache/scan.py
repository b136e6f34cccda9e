"""What decoding tells about each file: its size, tags, statistics and thumbnail, or why it is unreadable."""

from collections.abc import Iterable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from cxrflow.data.cache.pixels import Fetch, decoded_folder, pixel_store, read_unchanged, thumbnail_store
from cxrflow.data.cache.sharing import bring, name_for
from cxrflow.data.cache.store import Store
from cxrflow.errors import CxrflowError, ImageError
from cxrflow.files import whole_file
from cxrflow.imaging.decode import decode
from cxrflow.imaging.parallel import in_chunks
from cxrflow.imaging.radiograph import Grey, Tags
from cxrflow.imaging.statistics import STATISTICS, describe
from cxrflow.imaging.transforms import prepare, thumbnail
from cxrflow.recipes.schema import Preprocess

TAGS = [field.name for field in fields(Tags)]
_SCHEMA = pa.schema(
    [(name, pa.string()) for name in ("hash", "error", "detail", *TAGS)]
    + [(name, pa.float64()) for name in ("width", "height", *STATISTICS)]
)


class _Examined(NamedTuple):
    facts: dict[str, object]
    thumbnail: Grey | None = None
    prepared: Grey | None = None


def scan(
    paths: Mapping[str, Path], cache: Path, fetch: Fetch | None = None, steps: Preprocess | None = None
) -> pd.DataFrame:
    """A row for each hash in `paths`, indexed by hash. With `steps`, each image is also prepared, in the same pass."""
    thumbnails, prepared = thumbnail_store(cache), pixel_store(cache, steps) if steps else None
    tables = [_known(cache)]
    new = _lacking(paths, tables[0], [thumbnails, prepared] if prepared else [thumbnails])
    decoded = set(tables[0]["hash"].to_pylist() if new else ())

    def examine(key: str) -> _Examined:
        return _examine(paths, key, fetch, steps)

    for keys, found in in_chunks(examine, new, "reading images", 256 if steps else 1024, waits=bool(fetch)):
        results = dict(zip(keys, found, strict=True))
        thumbnails.add(
            {key: small for key in thumbnails.missing(keys) if (small := results[key].thumbnail) is not None}
        )
        if prepared:
            prepared.add({key: image for key in prepared.missing(keys) if (image := results[key].prepared) is not None})
        tables.append(pa.Table.from_pylist([result.facts for result in found], _SCHEMA))
        if not decoded.issuperset(keys):
            with whole_file(_folder(cache) / f"{name_for(keys)}.parquet") as scratch:
                pq.write_table(tables[-1], scratch, write_page_checksum=True)
    facts = pa.concat_tables(tables).to_pandas().drop_duplicates("hash", keep="last")
    return facts.set_index("hash").loc[list(paths)]


def unscanned(keys: Iterable[str], cache: Path, steps: Preprocess | None = None) -> list[str]:
    """Those that `scan` would decode."""
    return _lacking(keys, _known(cache), [thumbnail_store(cache), *([pixel_store(cache, steps)] if steps else [])])


def _folder(cache: Path) -> Path:
    return decoded_folder(cache) / "facts"


def _known(cache: Path) -> pa.Table:
    bring(_folder(cache))
    tables = [_SCHEMA.empty_table()]
    for part in sorted(_folder(cache).glob("*.parquet")):
        try:
            tables.append(pq.ParquetFile(part, page_checksum_verification=True).read().select(_SCHEMA.names))
        except (pa.ArrowException, OSError, KeyError):  # Damaged, or made before a tag was read.
            part.unlink()
    return pa.concat_tables(tables)


def _lacking(keys: Iterable[str], known: pa.Table, stores: list[Store]) -> list[str]:
    """In the order of their hashes, which is the order in which they are later read."""
    wanted = set(keys)
    unreadable = set(known.filter(known["error"].is_valid())["hash"].to_pylist())
    lost = {key for store in stores for key in store.missing(wanted)} - unreadable
    return sorted(lost | wanted.difference(known["hash"].to_pylist()))


def _examine(paths: Mapping[str, Path], key: str, fetch: Fetch | None, steps: Preprocess | None) -> _Examined:
    try:
        image = decode(read_unchanged(paths, key, fetch))
    except ImageError as error:
        if isinstance(cause := error.__cause__, OSError) and cause.filename:
            # This says nothing about the content, so it must not be remembered under its hash.
            raise CxrflowError(f"a file under data/ cannot be read: {cause.strerror}") from error
        return _Examined({"hash": key, "error": error.code, "detail": str(error)})
    small = thumbnail(image.pixels)
    facts = {"hash": key, "width": image.width, "height": image.height, **vars(image.tags), **describe(small)}
    return _Examined(facts, small, prepare(image.pixels, steps) if steps else None)
