"""The search for copies: each new image's likeliest matches among all, and whether they are the same exposure.

It goes in batches that depend on the question alone, so any number of shards can share it and find the same.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import faiss
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cxrflow import progress
from cxrflow.data.cache.pixels import decoded_folder
from cxrflow.data.cache.store import Store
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
_ADDED = 65_536  # Signatures that are turned into floats at once.
_UNPADDED = AS_IS, *ALTERED[:2]

# A view is an image as it is, or without its bars. Its number is twice the image's, plus one for the second.
VERDICTS = {"score": "float64", "view": "int64", "other": "int64", "same": "bool"}


class Batch(NamedTuple):
    images: list[int]
    framings: Sequence[Framing]


class _Candidate(NamedTuple):
    score: float
    view: int
    other: int
    framing: Framing  # Of `view`, to match `other` as it is.


def batches_of(light: list[int], heavy: list[int]) -> list[Batch]:
    """Of the images that are searched for under light crops, and under heavy ones."""
    return [
        Batch(images[start : start + size], framings)
        for images, framings in ((light, LIGHT_CROPS + ALTERED), (heavy, HEAVY_CROPS + ALTERED))
        for size in [_QUERIES // len(framings)]
        for start in range(0, len(images), size)
    ]


def signature_store(keys: Iterable[str], thumbnails: Store, cache: Path) -> Store:
    """One that holds the signatures of `keys`."""
    stored = Store(decoded_folder(cache) / "signatures", (2, SIGNATURE, SIGNATURE))
    unsigned = stored.missing(keys)
    for start in range(0, len(unsigned), _CHUNK):
        chunk = unsigned[start : start + _CHUNK]
        stored.add(dict(zip(chunk, map(_signed, thumbnails.read(chunk)), strict=True)))
    return stored


@dataclass(frozen=True)
class Index:
    """An inverted file: a query meets a few hundred signatures, not all of them."""

    views: NDArray[np.int64]
    signed: Grey  # Of each view.
    centroids: NDArray[np.float32]

    @classmethod
    def of(cls, keys: list[str], thumbnails: Store, cache: Path) -> "Index":
        stored = signature_store(keys, thumbnails, cache)
        stored.bring(keys)
        signed = stored.read(keys).reshape(-1, SIGNATURE, SIGNATURE)
        signed = signed[views := np.flatnonzero(signed.max(axis=(1, 2)))]
        index = _inverted_file(min(int(3 * len(views) ** 0.5), len(views) // 100) or 1)
        index.cp.max_points_per_centroid, index.cp.min_points_per_centroid = 40, 1
        index.train(_unit(signed))
        return cls(views, signed, index.quantizer.reconstruct_n())

    def verdicts(self, batches: Sequence[Batch], keys: list[str], thumbnails: Store) -> pd.DataFrame:
        """A row for each likely pair of views, as the likelier way round has it."""
        pairs: dict[frozenset[int], _Candidate] = {}
        with progress.bar("looking for copies", sum(len(batch.images) for batch in batches)) as advance:
            for batch in batches:
                for candidate in self._candidates(batch, thumbnails.read(keys[at] for at in batch.images)):
                    pair = frozenset((candidate.view, candidate.other))
                    pairs[pair] = max(pairs.get(pair, candidate), candidate)
                advance(len(batch.images))
        likely = sorted(pairs.values(), key=attrgetter("other"))  # So a pod goes through the others' thumbnails once.
        same = _confirmed(likely, keys, thumbnails)
        rows = [(*candidate[:3], verdict) for candidate, verdict in zip(likely, same, strict=True)]
        return pd.DataFrame(rows, columns=list(VERDICTS)).astype(VERDICTS)

    @cached_property
    def _filled(self) -> faiss.Index:
        index = _inverted_file(len(self.centroids))
        index.quantizer.add(self.centroids)
        index.is_trained, index.nprobe = True, _LISTS_SEARCHED
        for start in range(0, len(self.views), _ADDED):
            index.add_with_ids(_unit(self.signed[start : start + _ADDED]), self.views[start : start + _ADDED])
        return index

    def _candidates(self, batch: Batch, thumbnails: Grey) -> Iterator[_Candidate]:
        """The likeliest few matches of each image. An image with bars is also seen without them."""
        asked, queries = list[tuple[int, Framing]](), []
        counts = np.diff(np.searchsorted(self.views, 2 * np.array(batch.images)[:, None] + [0, 2]))[:, 0]
        for at, count, thumbnail in zip(batch.images, counts, thumbnails, strict=True):
            for view in range(2 * at, 2 * at + count):
                tried = _UNPADDED if view % 2 else batch.framings
                queries.append(signatures(_pixels(view, thumbnail), tried))
                asked += [(view, framing) for framing in tried]
        scores, found = self._filled.search(_unit(np.concatenate(queries)), CANDIDATES + 2)
        rows, ranks = np.nonzero(scores >= LIKELY)
        hits = zip(scores[rows, ranks].tolist(), rows.tolist(), found[rows, ranks].tolist(), strict=True)
        taken: dict[int, set[int]] = defaultdict(set)
        for score, query, other in sorted(hits, reverse=True):
            view, framing = asked[query]
            if other // 2 != view // 2 and other not in taken[view] and len(taken[view]) < CANDIDATES:
                taken[view].add(other)
                yield _Candidate(score, view, other, framing)


def links_in(verdicts: Sequence[pd.DataFrame]) -> NDArray[np.int64]:
    """The pairs of images that are copies. Where two shards have judged a pair, the likelier way round counts."""
    table = pd.concat(verdicts).sort_values(["score", "view", "other"])
    views = table[["view", "other"]].to_numpy(np.int64)
    counts = ~pd.DataFrame(np.sort(views, axis=1)).duplicated(keep="last").to_numpy()
    return np.asarray(views[counts & table["same"].to_numpy(bool)] // 2)


def _confirmed(candidates: list[_Candidate], keys: list[str], thumbnails: Store) -> list[bool]:
    held: dict[int, Grey] = {}

    def confirm(candidate: _Candidate) -> bool:
        first, second = (_pixels(view, held[view // 2]) for view in (candidate.other, candidate.view))
        return same_exposure(first, second, candidate.framing)

    def hold(start: int) -> None:
        images = {view // 2 for each in candidates[start : start + _CHUNK] for view in (each.view, each.other)}
        held.clear()
        held.update(zip(images, thumbnails.read(keys[at] for at in images), strict=True))

    verdicts: list[bool] = []
    hold(0)
    for _, found in in_chunks(confirm, candidates, "comparing likely copies", _CHUNK):
        verdicts += found
        hold(len(verdicts))
    return verdicts


def _signed(thumbnail: Grey) -> Grey:
    """As it is, and without its bars: zeros, if it has none."""
    whole, inside = signatures(thumbnail, [AS_IS]), unpadded(thumbnail)
    return np.concatenate([whole, 0 * whole if inside is None else signatures(inside, [AS_IS])])


def _pixels(view: int, thumbnail: Grey) -> Grey:
    return thumbnail if not view % 2 or (inside := unpadded(thumbnail)) is None else inside


def _unit(pictures: Grey) -> NDArray[np.float32]:
    vectors = pictures.reshape(len(pictures), -1).astype(np.float32)
    vectors -= 128
    faiss.normalize_L2(vectors)
    return vectors


def _inverted_file(lists: int) -> faiss.Index:
    return faiss.index_factory(SIGNATURE**2, f"IVF{lists},Flat", faiss.METRIC_INNER_PRODUCT)
