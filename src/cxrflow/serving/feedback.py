"""A label for an answer that was given. It is in the record before the caller is told so."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from pydantic import BaseModel, ValidationError

from cxrflow.errors import CxrflowError, first_line
from cxrflow.home import Home
from cxrflow.inference.bundle import Bundle
from cxrflow.monitoring.ids import AnswerId
from cxrflow.monitoring.parts import today
from cxrflow.monitoring.record import FEEDBACK, new_row
from cxrflow.recipes.labels import NORMAL, canonical
from cxrflow.registry.bundles import read_index
from cxrflow.registry.versions import Reference, require
from cxrflow.serving.logs import log
from cxrflow.serving.recorder import Recorder
from cxrflow.serving.refusals import RequestError
from cxrflow.serving.watcher import Served

MAX_BODY = 64 * 1024
_FORM = 'send JSON: {"id": ID, "label": CLASS}, or for a multi-label model {"id": ID, "labels": [FINDING, ...]}'


class _Posted(BaseModel, frozen=True, extra="forbid", strict=True):
    id: str
    label: str | None = None
    labels: list[str] | None = None


class Feedback:
    def __init__(self, home: Home, recorder: Recorder) -> None:
        self._home, self._recorder = home, recorder
        self._bundles: dict[int, Bundle] = {}

    def take(self, served: Served, body: bytes) -> dict[str, Any]:
        try:
            posted = _Posted.model_validate_json(body.removeprefix(b"\xef\xbb\xbf"))
        except ValidationError:
            raise RequestError("malformed", _FORM) from None
        if (posted.label is None) == (posted.labels is None):
            raise RequestError("malformed", _FORM)
        answer = AnswerId.parse(self._recorder.key, self._recorder.model, posted.id)
        if answer is None:
            raise RequestError("not_found", "no answer of this endpoint has that id: send the `id` as it was given")
        if answer.until < today():
            raise RequestError("not_found", "the answer with that id is past its retention, and is no longer kept")

        bundle = self._bundle(served, answer.version)
        present = _classes(bundle, posted.labels or () if posted.label is None else [posted.label])
        absent = [name for name in bundle.classes if name not in present]
        row = new_row(answer.text, answer.until) | {"source": FEEDBACK, "present": present, "absent": absent}
        try:
            self._recorder.record.labels.add([row])
        except (CxrflowError, OSError) as error:
            log("label_not_recorded", logging.ERROR, message=first_line(error))
            raise RequestError("not_recorded", "the record cannot be written: send the label again later") from None
        return {"id": answer.text, **({"labels": present} if bundle.calibration.multi_label else {"label": present[0]})}

    def _bundle(self, served: Served, number: int) -> Bundle:
        """Of the version that answered. If MLflow cannot tell, its classes are most likely those of the present one."""
        if number != served.version.number and number not in self._bundles:
            with suppress(CxrflowError):
                version = require(self._home, Reference(served.version.name, None, number))
                self._bundles[number] = read_index(self._home, version)
        return self._bundles.get(number, served.predictor.bundle)


def _classes(bundle: Bundle, names: Sequence[str]) -> list[str]:
    """A name counts as it does in a label table: in any spelling, and through the recipe's `labels`."""
    known = bundle.labels | {canonical(name): name for name in bundle.classes}
    meant = {known.get(spelled, spelled) for spelled in map(canonical, names)}
    if bundle.calibration.multi_label and meant == {NORMAL} and NORMAL not in bundle.classes:
        return []
    if not meant <= set(bundle.classes):  # It is not quoted, since it could be anything.
        raise RequestError("malformed", f"that is not a class of the model: they are {', '.join(bundle.classes)}")
    if len(meant) != 1 and not bundle.calibration.multi_label:
        raise RequestError("malformed", f"this model takes one `label`: {' or '.join(bundle.classes)}")
    return [name for name in bundle.classes if name in meant]
