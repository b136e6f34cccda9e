"""Which images are copies of one exposure. An image is compared with the rest once, when it is new."""

from collections.abc import Sequence
from pathlib import Path

import faiss
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from cxrflow import progress
from cxrflow.data.pixels import decoded_folder, thumbnail_store
from cxrflow.data.store import Store
from cxrflow.files import whole_file
from cxrflow.imaging.likeness import FRAMINGS, SIGNATURE, same_exposure, signatures
from cxrflow.imaging.parallel import in_chunks
from cxrflow.imaging.radiograph import Grey

CANDIDATES = 3
LIKELY = 0.75
_LISTS_SEARCHED = 8
_CHUNK = 1024


def components(count: int, links: Sequence[tuple[int, int]] | NDArray[np.int64]) -> NDArray[np.int64]:
    """A number for each of `count` things, equal for those that links join."""
    ends = np.asarray(links, np.int64).reshape(-1, 2).T
    graph = coo_array((np.ones(ends.shape[1], bool), tuple(ends)), shape=(count, count))
    return np.asarray(connected_components(graph, directed=False)[1], np.int64)


def find_copies(hashes: Sequence[str], cache: Path) -> dict[str, int]:
    """A number, equal for copies, for `hashes` and every image compared before. All must have been scanned."""
    path = decoded_folder(cache) / "copies.parquet"
    with FileLock(path.with_suffix(".lock")):
        thumbnails = thumbnail_store(cache)
        try:
            known = pq.ParquetFile(path, page_checksum_verification=True).read().to_pydict()
        except (pa.ArrowException, OSError):
            known = {"hash": [], "exposure": []}
        lost = set(thumbnails.missing(known["hash"]))
        exposures = {key: number for key, number in zip(*known.values(), strict=True) if key not in lost}
        if new := sorted(set(hashes) - exposures.keys()):
            keys = [*exposures, *new]
            first: dict[int, int] = {}
            links = [(at, first.setdefault(number, at)) for at, number in enumerate(exposures.values())]
            links += _new_links(keys, len(exposures), thumbnails, cache)
            exposures = dict(zip(keys, components(len(keys), links).tolist(), strict=True))
            with whole_file(path) as scratch:
                table = pa.table({"hash": keys, "exposure": list(exposures.values())})
                pq.write_table(table, scratch, write_page_checksum=True)
    return exposures


def _new_links(keys: list[str], first_new: int, thumbnails: Store, cache: Path) -> list[tuple[int, int]]:
    stored = Store(decoded_folder(cache) / "signatures", (SIGNATURE, SIGNATURE))
    unsigned = stored.missing(keys)
    for start in range(0, len(unsigned), _CHUNK):
        chunk = unsigned[start : start + _CHUNK]
        stored.add({key: signatures(small, 1) for key, small in zip(chunk, thumbnails.read(chunk), strict=True)})
    index = _index(_unit(stored.read(keys)))

    pairs: dict[tuple[int, int], tuple[float, int, int, int]] = {}
    with progress.bar("looking for copies", len(keys) - first_new) as advance:
        for start in range(first_new, len(keys), _CHUNK):
            chunk = keys[start : start + _CHUNK]
            queries = _unit(np.concatenate([signatures(small) for small in thumbnails.read(chunk)]))
            scores, found = index.search(queries, CANDIDATES + 1)
            for at, candidates in enumerate(_best(scores, found, start), start):
                for other, (score, framing) in candidates.items():
                    pair = (min(at, other), max(at, other))
                    pairs[pair] = max(pairs.get(pair, (0, 0, 0, 0)), (score, other, at, framing))
            advance(len(chunk))

    def confirm(pair: tuple[int, int]) -> bool:
        _, other, at, framing = pairs[pair]
        first, second = thumbnails.read([keys[other], keys[at]])
        return same_exposure(first, second, framing)

    return [
        pair
        for chunk_of_pairs, verdicts in in_chunks(confirm, list(pairs), "comparing likely copies")
        for pair, same in zip(chunk_of_pairs, verdicts, strict=True)
        if same
    ]


def _best(scores: NDArray[np.float32], found: NDArray[np.int64], start: int) -> list[dict[int, tuple[float, int]]]:
    """For each image, its best few candidates over all framings: the score, and the framing that gave it."""
    framings = len(FRAMINGS)
    best: list[dict[int, tuple[float, int]]] = [{} for _ in range(len(scores) // framings)]
    queries, ranks = np.nonzero((scores >= LIKELY) & (found != start + np.arange(len(found))[:, None] // framings))
    hits = zip(scores[queries, ranks].tolist(), queries.tolist(), found[queries, ranks].tolist(), strict=True)
    for score, query, other in sorted(hits, reverse=True):
        if len(candidates := best[query // framings]) < CANDIDATES:
            candidates.setdefault(other, (score, query % framings))
    return best


def _unit(pictures: Grey) -> NDArray[np.float32]:
    vectors = pictures.reshape(len(pictures), -1).astype(np.float32)
    vectors -= 128
    faiss.normalize_L2(vectors)
    return vectors


def _index(vectors: NDArray[np.float32]) -> faiss.Index:
    """An inverted file: a query meets a few hundred signatures, not all of them."""
    lists = min(int(3 * len(vectors) ** 0.5), len(vectors) // 100) or 1
    index = faiss.index_factory(vectors.shape[1], f"IVF{lists},Flat", faiss.METRIC_INNER_PRODUCT)
    index.cp.max_points_per_centroid, index.cp.min_points_per_centroid = 40, 1
    index.train(vectors)
    index.add(vectors)
    index.nprobe = _LISTS_SEARCHED
    return index
