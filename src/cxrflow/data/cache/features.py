"""A network's features, cached by content hash, so that a run puts only new images through it."""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cxrflow.data.cache.pixels import decoded_folder, steps_key
from cxrflow.data.cache.store import Store
from cxrflow.imaging.parallel import in_chunks
from cxrflow.imaging.phantom import phantom
from cxrflow.imaging.radiograph import Grey
from cxrflow.inference.runtime import CompiledNetwork
from cxrflow.recipes.schema import Preprocess


class Features:
    def __init__(self, network: CompiledNetwork, steps: Preprocess, cache: Path, alteration: str = "") -> None:
        """`alteration` names whatever is done to the prepared pixels on their way to the network."""
        digest = hashlib.sha256(f"{network.precision} {steps_key(steps)} {alteration}".encode())
        for file in network.path, network.path.with_suffix(".bin"):
            digest.update(file.read_bytes())
        sample = network(phantom(0, size=steps.size))
        if network.precision != "float32":  # Lower precisions answer differently on each kind of processor.
            digest.update(sample.tobytes())
        self._network = network
        self._store = Store(decoded_folder(cache) / f"features-{digest.hexdigest()[:16]}", sample.shape, "float32")
        self.embedded = 0

    def of(self, images: Sequence[str], load: Callable[[str], Grey], title: str) -> NDArray[np.float32]:
        new = self._store.missing(images)
        for chunk, features in in_chunks(lambda image: self._network(load(image)), new, title, 128):
            self._store.add(dict(zip(chunk, features, strict=True)))
        self.embedded += len(new)
        return self._store.read(images)
