"""Pretrained weights, from Hugging Face or a folder: which they are exactly, and fetching them."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cxrflow.errors import CxrflowError, first_line
from cxrflow.recipes.schema import Recipe
from cxrflow.training.networks import CODE, design_of, pretrained_weights, with_network
from cxrflow.training.networks.own import HUB, code_of, files_of

_FILES = ["*.json", "*.safetensors", "*.weights.h5"]  # No pickles.


def pinned(recipe: Recipe) -> Recipe:
    """The recipe with a hub's weights named by their commit. Offline, that is the one last downloaded."""
    if not (weights := pretrained_weights(recipe) or "").startswith(HUB):
        return recipe
    from huggingface_hub import hf_hub_download

    repository, _, revision = weights.removeprefix(HUB).partition("@")
    with _explained(weights):
        commit = Path(hf_hub_download(repository, "config.json", revision=revision or None)).parent.name
    return with_network(recipe, weights=f"{HUB}{repository}@{commit}")


def identity_of(recipe: Recipe) -> str:
    """Of what a pinned recipe's network is made from: a hub's commit, or a hash of files. Empty if there are none."""
    if design_of(recipe).module == CODE:
        return digest_of(Path(code_of(recipe.network.name, recipe.network.code)))
    if not (weights := pretrained_weights(recipe) or "") or weights.startswith(HUB):
        return weights
    _require(weights)
    return digest_of(Path(weights))


def digest_of(path: Path) -> str:
    """Where the file or folder lies, and what it is called, play no part."""
    digest = hashlib.sha256()
    for name, file in sorted(files_of(path).items()):
        with file.open("rb") as content:
            digest.update(
                f"{name.removeprefix(path.name)}\0".encode() + hashlib.file_digest(content, "sha256").digest()
            )
    return f"sha256:{digest.hexdigest()}"


@contextmanager
def obtained(weights: str) -> Iterator[Path]:
    """Yield their folder. Whatever goes wrong in loading from it is explained."""
    _require(weights)
    with _explained(weights):
        if weights.startswith(HUB):
            from huggingface_hub import snapshot_download

            repository, _, revision = weights.removeprefix(HUB).partition("@")
            yield Path(snapshot_download(repository, revision=revision or None, allow_patterns=_FILES))
        else:
            yield Path(weights)


def _require(weights: str) -> None:
    if not weights.startswith(HUB) and not Path(weights).exists():
        raise CxrflowError(f"the pretrained weights {weights} are neither a folder nor {HUB}OWNER/NAME")


@contextmanager
def _explained(weights: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The hub, the network and the converter each have errors of their own.
        raise CxrflowError(
            f"the pretrained weights {weights} cannot be had ({first_line(error)}); without internet, copy them "
            "to a folder and name it with --set network.weights=FOLDER"
        ) from error
