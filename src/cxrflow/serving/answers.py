"""The work behind a request. It runs in worker threads, off the event loop."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from cxrflow.errors import ImageError
from cxrflow.imaging.decode import decode
from cxrflow.imaging.transforms import thumbnail
from cxrflow.inference import rise
from cxrflow.inference.predictor import Admitted
from cxrflow.monitoring.record import of_answer, of_image
from cxrflow.pages import data_url
from cxrflow.serving import metrics
from cxrflow.serving.recorder import Recorder
from cxrflow.serving.shadow import Answered, Shadow
from cxrflow.serving.watcher import Served


class AbandonedError(Exception):
    """The caller has gone."""


@dataclass
class Call:
    """One request. It keeps the version that it started with."""

    served: Served
    repeats: str = ""  # The id of an answer that the caller has already, and now wants explained.
    gone: bool = False
    sent: threading.Event = field(default_factory=threading.Event)  # The response has gone.


class Answerer:
    def __init__(self, recorder: Recorder, shadow: Shadow | None) -> None:
        self.recorder, self.shadow = recorder, shadow
        self._began: dict[int, float] = {}  # When each thread that is predicting took its image.

    def is_stuck(self, threads: int, seconds: float) -> bool:
        """Whether so many threads have each been at one image for so long."""
        return sum(time.monotonic() - began > seconds for began in self._began.copy().values()) >= threads

    def predict(self, call: Call, data: bytes) -> dict[str, Any]:
        served = call.served
        with self._in_hand():
            answer, image = self._answer(call, data)
        served.drift.observe(image.thumbnail, next(iter(answer["probabilities"].values())))
        for label in [answer["label"]] if "label" in answer else answer["labels"] or ["(none)"]:
            metrics.ANSWERS.labels(served.version.name, served.version.number, label).inc()
        return answer

    def explain(self, call: Call, data: bytes) -> dict[str, Any]:
        # One mask at a time, on one thread: /predict waits for one inference at most.
        def while_wanted(score: Callable[[int], float], masks: Iterable[int]) -> Iterator[float]:
            for mask in masks:
                if call.gone:
                    raise AbandonedError
                yield score(mask)

        predictor, (answer, image) = call.served.predictor, self._answer(call, data)
        label, shown = rise.explained_class(answer), rise.for_display(image.full)
        weights = rise.saliency(predictor, image.prepared, label, mapper=while_wanted)
        pictures = {
            "image": data_url(rise.png(shown)),
            "overlay": data_url(rise.png(rise.overlay(shown, weights, predictor.bundle.preprocess))),
        }
        return {**answer, "explains": label, **pictures}

    def _answer(self, call: Call, data: bytes) -> tuple[dict[str, Any], Admitted]:
        version, predictor, key = call.served.version, call.served.predictor, self.recorder.key
        row = self.recorder.new_row(version, data)
        try:
            image = decode(data)
            small = thumbnail(image.pixels)
            row |= of_image(key, image.tags, small)
            admitted = predictor.admit_decoded(image, small)
        except ImageError as error:
            self.recorder.add(row | of_answer(error.as_json()), version)
            raise
        answer = predictor.answer(admitted, alone=self._began.keys() == {threading.get_ident()})
        if call.repeats and self.recorder.is_recorded(call.repeats, version, row["file"]):
            return {"id": call.repeats, **answer, "model": version.identity}, admitted
        self.recorder.add(row | of_answer(answer), version)
        if self.shadow:
            steps = predictor.bundle.preprocess
            self.shadow.offer(Answered(row, version.number, image, small, admitted.prepared, steps, call.sent))
        return {"id": row["id"], **answer, "model": version.identity}, admitted

    @contextmanager
    def _in_hand(self) -> Iterator[None]:
        self._began[threading.get_ident()] = time.monotonic()
        try:
            yield
        finally:
            del self._began[threading.get_ident()]
