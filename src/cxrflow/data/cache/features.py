"""A network's features, cached by content hash, so that a run puts only new images through it."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from cxrflow.data.cache.pixels import decoded_folder, steps_key
from cxrflow.data.cache.store import Store
from cxrflow.imaging.parallel import in_chunks
from cxrflow.imaging.phantom import phantom
from cxrflow.imaging.radiograph import Grey
from cxrflow.inference.calibration import Floats
from cxrflow.inference.runtime import CompiledNetwork
from cxrflow.recipes.schema import Preprocess

BATCH = 128
BLOCK = 512  # Rows of a matrix that are in memory at once.

Embedder: TypeAlias = Callable[[Grey], Floats]  # A batch of prepared pixels to a row of features for each.


@dataclass(frozen=True)
class StoredRows:
    """A matrix of features that stays in its stores, and is read by the slice."""

    rows: list[tuple[Store, str]]
    width: int

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), self.width

    def __getitem__(self, which: slice) -> NDArray[np.float32]:
        chosen = self.rows[which]
        matrix = np.empty((len(chosen), self.width), np.float32)
        for row, (store, image) in zip(matrix, chosen, strict=True):
            row[:] = store.one(image)
        return matrix

    def __add__(self, below: "StoredRows") -> "StoredRows":
        return StoredRows(self.rows + below.rows, self.width)


Matrix: TypeAlias = Floats | StoredRows


def blocks_of(count: int) -> list[slice]:
    """At least one, so that an empty matrix still has its width."""
    return [slice(start, min(start + BLOCK, count)) for start in range(0, count or 1, BLOCK)]


def by_block(function: Callable[[Floats], Floats], matrix: Matrix) -> Floats:
    return np.vstack([function(matrix[rows]) for rows in blocks_of(matrix.shape[0])])


class Features:
    def __init__(
        self,
        network: CompiledNetwork,
        steps: Preprocess,
        cache: Path,
        alteration: str = "",
        embedder: Embedder | None = None,
    ) -> None:
        """`alteration` names whatever is done to the prepared pixels on their way to the network.

        An `embedder` does the network's work on other hardware. Its features round differently, and are kept apart.
        """
        where = " by an embedder" if embedder else ""
        digest = hashlib.sha256(f"{network.precision} {steps_key(steps)} {alteration}{where}".encode())
        for file in network.path, network.path.with_suffix(".bin"):
            digest.update(file.read_bytes())
        sample = network(phantom(0, size=steps.size))
        if network.precision != "float32":  # Lower precisions answer differently on each kind of processor.
            digest.update(sample.tobytes())
        self._network, self._embedder = network, embedder
        self._store = Store(decoded_folder(cache) / f"features-{digest.hexdigest()[:16]}", sample.shape, "float32")
        self.embedded = 0

    def missing(self, images: Iterable[str]) -> list[str]:
        return self._store.missing(images)

    def add(self, images: Iterable[str], load: Callable[[str], Grey], title: str) -> None:
        new, embedder = self.missing(images), self._embedder
        work: Callable[[str], np.ndarray] = load if embedder else lambda image: self._network(load(image))
        for chunk, found in in_chunks(work, new, title, BATCH):
            self._store.add(dict(zip(chunk, embedder(np.stack(found)) if embedder else found, strict=True)))
        self.embedded += len(new)

    def of(self, images: Sequence[str], load: Callable[[str], Grey], title: str) -> StoredRows:
        self.add(images, load, title)
        self._store.bring(images)
        return StoredRows([(self._store, image) for image in images], self._store.shape[0])
