"""A pass of images through a network. Train makes the passes that it needs, unless shards have made them ahead."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cxrflow.data.cache.features import Embedder, Features, StoredRows
from cxrflow.data.cache.store import Store
from cxrflow.imaging.radiograph import Grey
from cxrflow.inference.runtime import CompiledNetwork
from cxrflow.recipes.schema import Recipe
from cxrflow.training.augmentation import augment
from cxrflow.training.cache import key_of


@dataclass(frozen=True)
class Pass:
    features: Features
    load: Callable[[str], Grey]
    title: str

    def add(self, images: Sequence[str]) -> None:
        self.features.add(images, self.load, self.title)

    def of(self, images: Sequence[str]) -> StoredRows:
        return self.features.of(images, self.load, self.title)


def training_pass(
    recipe: Recipe,
    network: CompiledNetwork,
    pixels: Store,
    cache: Path,
    embedder: Embedder | None = None,
    copy: int | None = None,
) -> Pass:
    """Of the images as they are, or of one augmented `copy` of each, which depends on that image alone."""
    if copy is None:
        features = Features(network, recipe.preprocess, cache, embedder=embedder)
        return Pass(features, pixels.one, f"embedding in {network.precision}")
    settings = recipe.train

    def load(image: str) -> Grey:
        random = np.random.default_rng([settings.seed, copy, int(image, 16)])
        return augment(pixels.one(image), settings.augment, random)

    alteration = key_of(settings.augment, settings.seed, copy, code=["augmentation.py"])
    return Pass(Features(network, recipe.preprocess, cache, alteration, embedder), load, "embedding augmented copies")
