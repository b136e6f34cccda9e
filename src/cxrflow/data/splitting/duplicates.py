"""Which images are copies of one exposure. An image is compared with the rest once, when it is new."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import faiss
import numpy as np
import pandas as pd
import pyarrow as pa
from filelock import FileLock
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from cxrflow import progress
from cxrflow.data.cache.pixels import content_hash, decoded_folder, thumbnail_store
from cxrflow.data.cache.store import Store
from cxrflow.files import whole_file
from cxrflow.imaging.parallel import in_chunks
from cxrflow.imaging.radiograph import Grey
from cxrflow.imaging.similarity import AS_IS, HEAVY_CROPS, LIGHT_CROPS, SIGNATURE, Framing, same_exposure, signatures

CANDIDATES = 3
LIKELY = 0.75
_LISTS_SEARCHED = 8
_CHUNK = 1024
_QUERIES = 16_384


def components(count: int, links: Sequence[tuple[int, int]] | NDArray[np.int64]) -> NDArray[np.int64]:
    """A number for each of `count` things, equal for those that links join."""
    ends = np.asarray(links, np.int64).reshape(-1, 2).T
    graph = coo_array((np.ones(ends.shape[1], bool), tuple(ends)), shape=(count, count))
    return np.asarray(connected_components(graph, directed=False)[1], np.int64)


def find_copies(
    hashes: Iterable[str], cache: Path, republished: Iterable[str] = (), keep: bool = False
) -> dict[str, int]:
    """A number, equal for copies, for `hashes` and every image of an earlier call that was told to `keep` them.

    All must have been scanned. Those that are `republished` from papers and web pages are searched for under heavy
    crops too. An image can join two others, so what is not kept is only a draft: it answers the very same question
    again, and no other.
    """
    kept, draft = (decoded_folder(cache) / name for name in ("copies.parquet", "draft-copies.parquet"))
    kept.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(kept.with_suffix(".lock")):
        known = _read(kept)
        known = known[~known["hash"].isin(thumbnail_store(cache).missing(known["hash"]))]
        new = sorted(set(hashes) - set(known["hash"]))
        heavy = sorted(set(republished) - set(known.loc[known["heavy"], "hash"]))
        if new or heavy:
            question = content_hash(repr([known.to_dict("list"), new, heavy]).encode())
            found = _read(draft)
            if found.attrs.get("question") != question:
                found = _extended(known, new, set(heavy), cache)
                found.attrs["question"] = question
            with whole_file(kept if keep else draft) as scratch:
                found.to_parquet(scratch, index=False, write_page_checksum=True)
            known = found
    return dict(zip(known["hash"].tolist(), known["exposure"].tolist(), strict=True))


def _read(path: Path) -> pd.DataFrame:
    try:
        return pd.read_parquet(path, page_checksum_verification=True)
    except (pa.ArrowException, OSError):
        return pd.DataFrame({"hash": [], "exposure": [], "heavy": []}).astype({"hash": "str", "heavy": bool})


def _extended(known: pd.DataFrame, new: list[str], heavy: set[str], cache: Path) -> pd.DataFrame:
    keys, thumbnails = [*known["hash"], *new], thumbnail_store(cache)
    searches = [
        ([at for at in range(len(known), len(keys)) if keys[at] not in heavy], LIGHT_CROPS),
        ([at for at, key in enumerate(keys) if key in heavy], HEAVY_CROPS),
    ]
    first: dict[int, int] = {}
    links = [(at, first.setdefault(number, at)) for at, number in enumerate(known["exposure"])]
    links += _confirmed(_candidates(keys, searches, thumbnails, cache), keys, thumbnails)
    searched = heavy.union(known.loc[known["heavy"], "hash"])
    return pd.DataFrame(
        {"hash": keys, "exposure": components(len(keys), links), "heavy": [key in searched for key in keys]}
    )


class _Candidate(NamedTuple):
    score: float
    image: int
    other: int
    framing: Framing  # Of `image`, to match `other` as it is.


def _candidates(
    keys: list[str], searches: Sequence[tuple[list[int], Sequence[Framing]]], thumbnails: Store, cache: Path
) -> list[_Candidate]:
    """The likeliest few matches of each image that is searched for, one for a pair."""
    stored = Store(decoded_folder(cache) / "signatures", (SIGNATURE, SIGNATURE))
    unsigned = stored.missing(keys)
    for start in range(0, len(unsigned), _CHUNK):
        chunk = unsigned[start : start + _CHUNK]
        stored.add({key: signatures(small, [AS_IS]) for key, small in zip(chunk, thumbnails.read(chunk), strict=True)})
    index = _index(_unit(stored.read(keys)))

    pairs: dict[frozenset[int], _Candidate] = {}
    with progress.bar("looking for copies", sum(len(images) for images, _ in searches)) as advance:
        for images, framings in searches:
            for start in range(0, len(images), size := _QUERIES // len(framings)):
                batch = images[start : start + size]
                queries = [signatures(small, framings) for small in thumbnails.read(keys[at] for at in batch)]
                scores, found = index.search(_unit(np.concatenate(queries)), CANDIDATES + 1)
                for candidate in _likeliest(scores, found, batch, framings):
                    pair = frozenset((candidate.image, candidate.other))
                    pairs[pair] = max(pairs.get(pair, candidate), candidate)
                advance(len(batch))
    return list(pairs.values())


def _likeliest(
    scores: NDArray[np.float32], found: NDArray[np.int64], images: list[int], framings: Sequence[Framing]
) -> Iterator[_Candidate]:
    queries, ranks = np.nonzero((scores >= LIKELY) & (found != np.repeat(images, len(framings))[:, None]))
    hits = zip(scores[queries, ranks].tolist(), queries.tolist(), found[queries, ranks].tolist(), strict=True)
    taken: dict[int, set[int]] = defaultdict(set)
    for score, query, other in sorted(hits, reverse=True):
        image, framing = images[query // len(framings)], framings[query % len(framings)]
        if other not in taken[image] and len(taken[image]) < CANDIDATES:
            taken[image].add(other)
            yield _Candidate(score, image, other, framing)


def _confirmed(candidates: list[_Candidate], keys: list[str], thumbnails: Store) -> list[tuple[int, int]]:
    def confirm(candidate: _Candidate) -> bool:
        first, second = thumbnails.read([keys[candidate.other], keys[candidate.image]])
        return same_exposure(first, second, candidate.framing)

    chunks = in_chunks(confirm, candidates, "comparing likely copies")
    return [(same.image, same.other) for chunk, verdicts in chunks for same in compress(chunk, verdicts)]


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
