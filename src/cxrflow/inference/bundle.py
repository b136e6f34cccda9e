"""The files of a model version. None of them is a pickle, and none names a patient or a file."""

import hashlib
import hmac
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from cxrflow.errors import CxrflowError
from cxrflow.files import read_json, require_format
from cxrflow.imaging.statistics import Histogram
from cxrflow.inference.calibration import Calibration
from cxrflow.recipes.schema import Preprocess

FORMAT = 2
INDEX = "bundle.json"
NETWORK = "network.xml"  # Pixels to features, in float32.
QUANTIZED = "int8.xml"
HEAD = "head.npz"
FAST_HEAD = "fast-head.npz"
GUARD = "guard.xml"
GOLDEN = "golden.npy"  # Generated images, whose answers the index records.
SEEN = "seen.npy"  # Keyed hashes of the patients and images in the training and validation groups.
SCORE = "score"  # In the reference: the probability of the first class.

Precision = Literal["float32", "bfloat16", "int8"]


class Fast(BaseModel, frozen=True, extra="forbid"):
    """The model in a lower precision. Where it misses its golden answers, the float32 one is served."""

    precision: Precision
    calibration: Calibration
    golden: list[list[float]]


class Bundle(BaseModel, frozen=True, extra="forbid"):
    format: int = FORMAT
    classes: tuple[str, ...]
    labels: dict[str, str]
    preprocess: Preprocess
    calibration: Calibration
    tolerance: float = 0.001  # On any probability, between evaluation and serving.
    golden: list[list[float]]
    fast: Fast | None = None
    reference: dict[str, Histogram]
    key_id: str
    patient_ids: tuple[str, ...]  # The sets of ids, besides the shared one, that its recipe named.
    files: dict[str, str]  # SHA-256

    @classmethod
    def read(cls, folder: Path) -> "Bundle":
        try:
            index = read_json(folder / INDEX)
            require_format("the model bundle", index["format"], FORMAT)
            return cls.model_validate(index)
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise CxrflowError(f"the model bundle is corrupt: {INDEX} cannot be read") from error

    @property
    def thresholds(self) -> dict[str, float]:
        return dict(zip(self.classes, self.calibration.thresholds, strict=True))

    def verify(self, folder: Path) -> None:
        found = checksums(folder)
        for name in sorted(self.files.keys() | found.keys()):
            if found.get(name) != self.files.get(name):
                raise CxrflowError(f"the model bundle is corrupt: {name} is not the file that was evaluated")

    def write(self, folder: Path) -> None:
        sealed = self.model_copy(update={"files": checksums(folder)})
        (folder / INDEX).write_text(sealed.model_dump_json(indent=2), encoding="utf-8")


def network_file(precision: Precision) -> str:
    return QUANTIZED if precision == "int8" else NETWORK


def copy_network(network: Path, folder: Path) -> None:
    for file in network, network.with_suffix(".bin"):
        shutil.copyfile(file, folder / file.name)


def remove_int8(folder: Path) -> None:
    for file in folder.glob(f"{Path(QUANTIZED).stem}.*"):
        file.unlink(missing_ok=True)


def keep_only_float32(folder: Path) -> None:
    index = Bundle.read(folder)
    remove_int8(folder)
    (folder / FAST_HEAD).unlink(missing_ok=True)
    index.model_copy(update={"fast": None}).write(folder)


def checksums(folder: Path) -> dict[str, str]:
    return {
        path.name: hashlib.sha256(path.read_bytes()).hexdigest()
        for path in sorted(folder.iterdir())
        if path.name != INDEX and not path.name.startswith(".")
    }


def keyed_hashes(key: bytes, anchors: Iterable[str]) -> NDArray[np.uint64]:
    digests = b"".join(hmac.digest(key, anchor.encode(), "sha256")[:8] for anchor in anchors)
    return np.frombuffer(digests, "<u8")


def key_id(key: bytes) -> str:
    return hmac.new(key, b"key id", "sha256").hexdigest()[:12]


def has_seen(folder: Path, key: bytes, anchors: Iterable[str]) -> NDArray[np.bool_] | None:
    """For each patient or image, whether the model learned from it. None if another key made the bundle."""
    if Bundle.read(folder).key_id != key_id(key):
        return None
    return np.isin(keyed_hashes(key, anchors), np.load(folder / SEEN))
