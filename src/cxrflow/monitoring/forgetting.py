"""Erasing a patient from the record of answers, for every model."""

import shutil
from collections.abc import Iterable, Set
from contextlib import suppress
from pathlib import Path

from cxrflow.errors import CxrflowError, ImageError
from cxrflow.home import Home
from cxrflow.imaging.decode import decode, read_image
from cxrflow.imaging.transforms import thumbnail
from cxrflow.monitoring import hashes
from cxrflow.monitoring.record import Record


def forget_answers(
    home: Home, names: Set[str], images: Iterable[Path], erase: bool, damaged: list[str]
) -> dict[str, int]:
    """`names` are the patient's, as in a manifest. Returns the number of their answers for each model.

    The parts that cannot be read are added to `damaged`.
    """
    key, counts = home.hash_key(), {}
    marks = {hashes.hashed(key, "patient", name) for name in names}
    for path in images:
        marks.add(hashes.of_file(key, path))
        with suppress(ImageError):
            marks.add(hashes.of_picture(key, thumbnail(decode(read_image(path)).pixels)))
    try:
        for model, record in Record.of_every_model(home).items():
            if ids := record.about(marks, damaged):
                counts[f"the record of {model}'s answers"] = len(ids)
                if erase:
                    shutil.rmtree(home.monitoring / model, ignore_errors=True)
                    record.erase(ids)
    except CxrflowError as error:
        raise CxrflowError(f"the record of answers cannot be reached, so the data stays as it is: {error}") from error
    return counts
