"""Which images are copies of one exposure. An image is compared with the rest once, when it is new."""

import shutil
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pyarrow as pa
from filelock import FileLock
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from cxrflow.data.cache.pixels import content_hash, decoded_folder, thumbnail_store
from cxrflow.data.cache.sharing import bring, drop, name_for
from cxrflow.data.cache.store import Store
from cxrflow.data.splitting.candidates import Batch, Index, batches_of, links_in
from cxrflow.files import whole_file

KEPT, SEARCHES = "copies.parquet", "searches"  # The second holds a search for as long as shards are sharing it.
_TYPICAL, _CLEARLY = 256, 0.03
_CHUNK = 1024


def components(count: int, links: Sequence[tuple[int, int]] | NDArray[np.int64]) -> NDArray[np.int64]:
    """A number for each of `count` things, equal for those that links join."""
    ends = np.asarray(links, np.int64).reshape(-1, 2).T
    graph = coo_array((np.ones(ends.shape[1], bool), tuple(ends)), shape=(count, count))
    return np.asarray(connected_components(graph, directed=False)[1], np.int64)


@dataclass(frozen=True)
class _Question:
    known: pd.DataFrame
    new: list[str]
    heavy: list[str]

    @classmethod
    def of(cls, hashes: Iterable[str], republished: Iterable[str], thumbnails: Store, cache: Path) -> "_Question":
        bring(decoded_folder(cache), Path(KEPT).stem)
        known = _read(decoded_folder(cache) / KEPT)
        known = known[~known["hash"].isin(thumbnails.missing(known["hash"]))]
        new = sorted(set(hashes) - set(known["hash"]))
        return cls(known, new, sorted(set(republished) - set(known.loc[known["heavy"], "hash"])))

    @cached_property
    def name(self) -> str:
        return content_hash(repr([self.known.to_dict("list"), self.new, self.heavy]).encode())

    @cached_property
    def keys(self) -> list[str]:
        return [*self.known["hash"], *self.new]

    @cached_property
    def searched(self) -> tuple[list[int], list[int]]:
        """The images to search for under light crops, and under heavy ones."""
        keys, heavy = self.keys, set(self.heavy)
        light = [at for at in range(len(self.known), len(keys)) if keys[at] not in heavy]
        return light, [at for at, key in enumerate(keys) if key in heavy]


def find_copies(
    hashes: Iterable[str], cache: Path, republished: Iterable[str] = (), keep: bool = False
) -> dict[str, int]:
    """A number, equal for copies, for `hashes` and every image of an earlier call that was told to `keep` them.

    All must have been scanned. Those that are `republished` from papers and web pages are searched for under heavy
    crops too. An image can join two others, so what is not kept is only a draft: it answers the very same question
    again, and no other.
    """
    kept, draft = (decoded_folder(cache) / name for name in (KEPT, f"draft-{KEPT}"))
    kept.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(kept.with_suffix(".lock")):
        question = _Question.of(hashes, republished, thumbnails := thumbnail_store(cache), cache)
        found = question.known
        if question.new or question.heavy:
            found = _read(draft)
            if found.attrs.get("question") != question.name:
                found = _answer(question, thumbnails, cache)
                found.attrs["question"] = question.name
            _write(kept if keep else draft, found)
            # A pod saves what is new before it deletes what has gone, so the shards' verdicts outlast its death.
            shutil.rmtree(kept.parent / SEARCHES / question.name, ignore_errors=True)
    return dict(zip(found["hash"].tolist(), found["exposure"].tolist(), strict=True))


def images_to_search(
    hashes: Iterable[str], cache: Path, republished: Iterable[str]
) -> tuple["SharedSearch", list[str]]:
    """What `find_copies` would search for, and the way for shards to do that ahead of it."""
    question = _Question.of(hashes, republished, thumbnail_store(cache), cache)
    return SharedSearch(question.name, cache, question), sorted({*question.new, *question.heavy})


@dataclass(frozen=True)
class SharedSearch:
    name: str
    cache: Path
    question: _Question | None = None  # A shard reads what it needs of it from the index's file.

    @property
    def _folder(self) -> Path:
        return decoded_folder(self.cache) / SEARCHES / self.name

    def prepare(self) -> None:
        """One index for all shards: on another kind of processor, k-means would end elsewhere."""
        assert self.question
        keys, (light, heavy) = self.question.keys, (np.array(some, np.int32) for some in self.question.searched)
        index = Index.of(keys, thumbnail_store(self.cache), self.cache)
        digests = np.frombuffer(bytes.fromhex("".join(keys)), np.uint8)
        with whole_file(self._folder / "index.npz") as scratch, scratch.open("wb") as file:
            np.savez(file, digests=digests, light=light, heavy=heavy, **vars(index))

    def search(self, images: Collection[str]) -> int:
        """Do the batches that start with one of `images`. Returns the number of images in them."""
        bring(self._folder, "index")
        if not (self._folder / "index.npz").exists():
            return 0
        with np.load(self._folder / "index.npz") as saved:
            keys = [digest.tobytes().hex() for digest in saved["digests"].reshape(-1, 16)]
            batches = batches_of(saved["light"].tolist(), saved["heavy"].tolist())
            index = Index(saved["views"], saved["signed"], saved["centroids"])
        ours = set(images)
        if numbers := [number for number, batch in enumerate(batches) if keys[batch.images[0]] in ours]:
            verdicts = index.verdicts([batches[number] for number in numbers], keys, thumbnail_store(self.cache))
            verdicts.attrs["batches"] = numbers
            _write(self._folder / f"verdicts-{name_for(ours)}.parquet", verdicts)
        return sum(len(batches[number].images) for number in numbers)

    def gather(self, batches: list[Batch]) -> tuple[list[pd.DataFrame], list[Batch]]:
        """What shards have found, and the batches that they have left."""
        bring(self._folder, "verdicts")
        found = [part for part in map(_read, sorted(self._folder.glob("verdicts-*"))) if "batches" in part.attrs]
        done = {number for part in found for number in part.attrs["batches"]}
        drop(self._folder, "index")
        return found, [batch for number, batch in enumerate(batches) if number not in done]


def _read(path: Path) -> pd.DataFrame:
    try:
        return pd.read_parquet(path, page_checksum_verification=True)
    except (pa.ArrowException, OSError):
        return pd.DataFrame({"hash": [], "exposure": [], "heavy": []}).astype({"hash": "str", "heavy": bool})


def _write(path: Path, table: pd.DataFrame) -> None:
    with whole_file(path) as scratch:
        table.to_parquet(scratch, index=False, write_page_checksum=True)


def _answer(question: _Question, thumbnails: Store, cache: Path) -> pd.DataFrame:
    keys, known = question.keys, question.known
    verdicts, left = SharedSearch(question.name, cache).gather(batches_of(*question.searched))
    if left:
        verdicts.append(Index.of(keys, thumbnails, cache).verdicts(left, keys, thumbnails))
    first: dict[int, int] = {}
    links = [(at, first.setdefault(number, at)) for at, number in enumerate(known["exposure"])]
    links += links_in(verdicts).tolist() if verdicts else []
    searched = {*question.heavy, *known.loc[known["heavy"], "hash"]}
    return pd.DataFrame(
        {"hash": keys, "exposure": components(len(keys), links), "heavy": [key in searched for key in keys]}
    )


def look_altered(copies: pd.DataFrame, others: Iterable[str], cache: Path) -> pd.Series:
    """Whether each `hash` is clearly less like the `others` than another of its `exposure`, as an inverted one is."""
    store, keys = thumbnail_store(cache), sorted(set(copies["hash"]))
    typical = store.read(sorted(others)[:_TYPICAL]).mean(axis=0, dtype=np.float32)
    found = [
        cv2.matchTemplate(np.float32(thumbnail), typical, cv2.TM_CCOEFF_NORMED).item()
        for start in range(0, len(keys), _CHUNK)
        for thumbnail in store.read(keys[start : start + _CHUNK])
    ]
    likeness = copies["hash"].map(dict(zip(keys, found, strict=True)))
    return likeness < likeness.groupby(copies["exposure"]).transform("max") - _CLEARLY
