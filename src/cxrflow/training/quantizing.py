"""The int8 form of an exported network, made with NNCF."""

from pathlib import Path

import numpy as np
import openvino

from cxrflow.data.cache.pixels import file_hash
from cxrflow.inference.bundle import QUANTIZED
from cxrflow.recipes.schema import Preprocess
from cxrflow.training.cache import kept_while_alike, key_of
from cxrflow.training.examples import Examples

SAMPLE = 96  # Training images that set the range of each activation.


def quantized_from(network: Path, steps: Preprocess, train: Examples, cache: Path) -> Path:
    """The file of its int8 form, in the cache."""

    def quantize(folder: Path) -> None:
        import nncf

        model = openvino.Core().read_model(network)
        model.reshape([1, steps.size, steps.size, 1])
        # Rows are in the order of their hashes, so the first are a random sample.
        images = train.store.read(train.hashes[:SAMPLE])[:, None, :, :, None].astype(np.float32)
        attends = any(operation.get_type_name() == "Softmax" for operation in model.get_ops())
        quantized = nncf.quantize(
            model,
            nncf.Dataset(list(images)),
            preset=nncf.QuantizationPreset.MIXED,
            subset_size=len(images),
            model_type=nncf.ModelType.TRANSFORMER if attends else None,
        )
        openvino.save_model(quantized, folder / QUANTIZED, compress_to_fp16=False)

    files = [file_hash(network.with_suffix(suffix)) for suffix in (".xml", ".bin")]
    stem = cache / "networks" / key_of(files, steps, code=["quantizing.py"])
    return kept_while_alike(stem, train.hashes, quantize) / QUANTIZED
