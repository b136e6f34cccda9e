"""Pretrained weights, from Hugging Face or a folder: which they are exactly, and fetching them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cxrflow.data.cache.pixels import content_hash, file_hash
from cxrflow.errors import CxrflowError, first_line
from cxrflow.imaging.folders import walk
from cxrflow.recipes.schema import Recipe
from cxrflow.training.networks import pretrained_weights

HUB = "hf://"
_FILES = ["*.json", "*.safetensors", "*.weights.h5"]  # No pickles.


def pinned(recipe: Recipe) -> Recipe:
    """The recipe with a hub's weights named by their commit. Offline, that is the one last downloaded."""
    if not (weights := pretrained_weights(recipe) or "").startswith(HUB):
        return recipe
    from huggingface_hub import hf_hub_download

    repository, _, revision = weights.removeprefix(HUB).partition("@")
    with _explained(weights):
        commit = Path(hf_hub_download(repository, "config.json", revision=revision or None)).parent.name
    return with_weights(recipe, f"{HUB}{repository}@{commit}")


def with_weights(recipe: Recipe, weights: str) -> Recipe:
    return recipe.model_copy(update={"network": recipe.network.model_copy(update={"weights": weights})})


def identity_of(recipe: Recipe) -> str:
    """Of a pinned recipe's weights: a hub's commit, or a hash of a folder's files. Empty if it has none."""
    if not (weights := pretrained_weights(recipe) or "") or weights.startswith(HUB):
        return weights
    with obtained(weights) as folder:
        return "md5:" + content_hash(repr([(file, file_hash(folder / file)) for file in walk(folder)]).encode())


@contextmanager
def obtained(weights: str) -> Iterator[Path]:
    """Yield their folder. Whatever goes wrong in loading from it is explained."""
    if not weights.startswith(HUB) and not Path(weights).is_dir():
        raise CxrflowError(f"the pretrained weights {weights} are neither a folder nor {HUB}OWNER/NAME")
    with _explained(weights):
        if weights.startswith(HUB):
            from huggingface_hub import snapshot_download

            repository, _, revision = weights.removeprefix(HUB).partition("@")
            yield Path(snapshot_download(repository, revision=revision or None, allow_patterns=_FILES))
        else:
            yield Path(weights)


@contextmanager
def _explained(weights: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The hub, the network and the converter each have errors of their own.
        raise CxrflowError(
            f"the pretrained weights {weights} cannot be had ({first_line(error)}); without internet, copy them "
            "to a folder and name it with --set network.weights=FOLDER"
        ) from error
