"""A frozen backbone's features, cached by content hash, so that retraining embeds only new images."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cxrflow.data.pixels import content_hash, decoded_folder, file_hash, steps_key
from cxrflow.data.store import Store
from cxrflow.files import read_json, whole_folder, write_json
from cxrflow.imaging.finding import walk
from cxrflow.imaging.parallel import in_chunks
from cxrflow.inference.bundle import NETWORK, checksums
from cxrflow.inference.runtime import CompiledNetwork
from cxrflow.recipes.schema import Recipe
from cxrflow.training import networks
from cxrflow.training.batches import Examples
from cxrflow.training.export import export


def place_backbone(recipe: Recipe, bundle: Path, cache: Path) -> int:
    """Put the exported backbone in the bundle, exporting it only once. Returns its number of parameters."""
    weights = str(networks.pretrained_weights(recipe))
    code = sorted(Path(networks.__file__).parent.glob("*.py"))
    inputs = [*code, *(Path(weights) / file for file in walk(Path(weights)))]
    key = content_hash(f"{recipe.network.name} {weights} {recipe.preprocess.size} {[*map(file_hash, inputs)]}".encode())
    folder = cache / "backbones" / key
    facts = folder / "facts.json"
    if not facts.exists() or read_json(facts)["files"] != checksums(folder / "files"):
        with whole_folder(folder) as scratch:
            model = networks.build_features(recipe)
            (scratch / "files").mkdir()
            export(model, scratch / "files" / NETWORK)
            write_json(
                scratch / facts.name, {"parameters": model.count_params(), "files": checksums(scratch / "files")}
            )
    shutil.copytree(folder / "files", bundle, dirs_exist_ok=True)
    return int(read_json(facts)["parameters"])


def embed(
    recipe: Recipe, bundle: Path, cache: Path, splits: Sequence[Examples]
) -> tuple[list[NDArray[np.float32]], int]:
    """The features of each split, from the very network that will be served, and how many were new."""
    network = CompiledNetwork(bundle / NETWORK, recipe.preprocess.size)
    key = content_hash(f"{checksums(bundle)} {steps_key(recipe.preprocess)}".encode())
    store = Store(decoded_folder(cache) / f"features-{key[:16]}", network(splits[0].pixels(0)).shape, "float32")
    new = store.missing(image for examples in splits for image in examples.hashes)
    pixels = splits[0].store
    for images, features in in_chunks(lambda image: network(pixels.read([image])[0]), new, "embedding", 128):
        store.add(dict(zip(images, features, strict=True)))
    return [store.read(examples.hashes) for examples in splits], len(new)
