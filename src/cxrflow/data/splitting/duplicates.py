"""Which images are copies of one exposure. An image is compared with the rest once, when it is new."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import cv2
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
from cxrflow.imaging.similarity import (
    ALTERED,
    AS_IS,
    HEAVY_CROPS,
    LIGHT_CROPS,
    SIGNATURE,
    Framing,
    same_exposure,
    signatures,
    unpadded,
)

CANDIDATES = 3
LIKELY = 0.75
_LISTS_SEARCHED = 8
_CHUNK = 1024
_QUERIES = 16_384
_UNPADDED = AS_IS, *ALTERED[:2]
_TYPICAL, _CLEARLY = 256, 0.03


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
        ([at for at in range(len(known), len(keys)) if keys[at] not in heavy], LIGHT_CROPS + ALTERED),
        ([at for at, key in enumerate(keys) if key in heavy], HEAVY_CROPS + ALTERED),
    ]
    first: dict[int, int] = {}
    links = [(at, first.setdefault(number, at)) for at, number in enumerate(known["exposure"])]
    links += _confirmed(_candidates(keys, searches, thumbnails, cache), keys, thumbnails)
    searched = heavy.union(known.loc[known["heavy"], "hash"])
    return pd.DataFrame(
        {"hash": keys, "exposure": components(len(keys), links), "heavy": [key in searched for key in keys]}
    )


class _View(NamedTuple):
    image: int
    unpadded: bool


class _Candidate(NamedTuple):
    score: float
    view: _View
    other: _View
    framing: Framing  # Of `view`, to match `other` as it is.


def _candidates(
    keys: list[str], searches: Sequence[tuple[list[int], Sequence[Framing]]], thumbnails: Store, cache: Path
) -> list[_Candidate]:
    """The likeliest few matches of each image that is searched for. An image with bars is also seen without them."""
    stored = Store(decoded_folder(cache) / "signatures", (2, SIGNATURE, SIGNATURE))
    unsigned = stored.missing(keys)
    for start in range(0, len(unsigned), _CHUNK):
        chunk = unsigned[start : start + _CHUNK]
        stored.add(dict(zip(chunk, map(_signed, thumbnails.read(chunk)), strict=True)))
    signed = stored.read(keys)
    has_view = signed.max(axis=(2, 3)) > 0
    views, index = (
        [_View(at, bool(kind)) for at, kind in np.argwhere(has_view).tolist()],
        _index(_unit(signed[has_view])),
    )

    pairs: dict[frozenset[_View], _Candidate] = {}
    with progress.bar("looking for copies", sum(len(images) for images, _ in searches)) as advance:
        for images, framings in searches:
            for start in range(0, len(images), size := _QUERIES // len(framings)):
                batch, asked, queries = images[start : start + size], list[tuple[_View, Framing]](), []
                for at in batch:
                    for view in [_View(at, False), _View(at, True)][: has_view[at].sum()]:
                        tried = _UNPADDED if view.unpadded else framings
                        queries.append(signatures(_pixels(view, keys, thumbnails), tried))
                        asked += [(view, framing) for framing in tried]
                scores, found = index.search(_unit(np.concatenate(queries)), CANDIDATES + 2)
                for candidate in _likeliest(scores, found, asked, views):
                    pair = frozenset((candidate.view, candidate.other))
                    pairs[pair] = max(pairs.get(pair, candidate), candidate)
                advance(len(batch))
    return list(pairs.values())


def _signed(thumbnail: Grey) -> Grey:
    """As it is, and without its bars: zeros, if it has none."""
    whole, inside = signatures(thumbnail, [AS_IS]), unpadded(thumbnail)
    return np.concatenate([whole, 0 * whole if inside is None else signatures(inside, [AS_IS])])


def _pixels(view: _View, keys: list[str], thumbnails: Store) -> Grey:
    thumbnail = thumbnails.one(keys[view.image])
    return thumbnail if not view.unpadded or (inside := unpadded(thumbnail)) is None else inside


def _likeliest(
    scores: NDArray[np.float32], found: NDArray[np.int64], asked: list[tuple[_View, Framing]], views: list[_View]
) -> Iterator[_Candidate]:
    queries, ranks = np.nonzero(scores >= LIKELY)
    hits = zip(scores[queries, ranks].tolist(), queries.tolist(), found[queries, ranks].tolist(), strict=True)
    taken: dict[_View, set[_View]] = defaultdict(set)
    for score, query, at in sorted(hits, reverse=True):
        (view, framing), other = asked[query], views[at]
        if other.image != view.image and other not in taken[view] and len(taken[view]) < CANDIDATES:
            taken[view].add(other)
            yield _Candidate(score, view, other, framing)


def _confirmed(candidates: list[_Candidate], keys: list[str], thumbnails: Store) -> list[tuple[int, int]]:
    def confirm(candidate: _Candidate) -> bool:
        first, second = (_pixels(view, keys, thumbnails) for view in (candidate.other, candidate.view))
        return same_exposure(first, second, candidate.framing)

    chunks = in_chunks(confirm, candidates, "comparing likely copies")
    return [(same.view.image, same.other.image) for chunk, verdicts in chunks for same in compress(chunk, verdicts)]


def look_altered(copies: pd.DataFrame, others: Iterable[str], cache: Path) -> pd.Series:
    """Whether each `hash` is clearly less like the `others` than another of its `exposure`, as an inverted one is."""
    store = thumbnail_store(cache)
    typical = store.read(sorted(others)[:_TYPICAL]).mean(axis=0, dtype=np.float32)
    likeness = copies["hash"].map(
        lambda key: cv2.matchTemplate(np.float32(store.one(key)), typical, cv2.TM_CCOEFF_NORMED).item()
    )
    return likeness < likeness.groupby(copies["exposure"]).transform("max") - _CLEARLY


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
