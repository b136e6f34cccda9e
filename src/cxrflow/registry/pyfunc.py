"""What `mlflow.pyfunc.load_model` gives for a cxrflow version."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cxrflow.errors import ImageError
from cxrflow.inference.predictor import Predictor


class Model:
    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor

    def predict(self, model_input: Any, params: Mapping[str, Any] | None = None) -> list[dict[str, Any]]:
        """Takes the bytes of image files, as a list or as a column `image`. Gives an answer or an error each."""
        if isinstance(model_input, bytes | os.PathLike | str):
            model_input = [model_input]
        elif isinstance(model_input, Mapping) or hasattr(model_input, "columns"):
            model_input = model_input["image"]
        return [self._one(image) for image in model_input]

    def _one(self, image: object) -> dict[str, Any]:
        try:
            # Behind `mlflow models serve` a string comes from a stranger, and must never be opened as a path.
            if not isinstance(image, bytes):
                raise ImageError("malformed", "pass the file's bytes, such as Path(name).read_bytes()")
            return self.predictor.predict(image)
        except ImageError as error:
            return error.as_json()


def _load_pyfunc(path: str) -> Model:
    return Model(Predictor(Path(path)))
