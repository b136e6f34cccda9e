"""The work behind a request. It runs in worker threads, off the event loop."""

import threading
from typing import Any

from cxrflow.inference import rise
from cxrflow.inference.predictor import Admitted
from cxrflow.pages import data_url
from cxrflow.serving import metrics
from cxrflow.serving.watcher import Served

_in_hand: set[int] = set()  # The threads that are working on an image.


def predict(served: Served, data: bytes) -> dict[str, Any]:
    _in_hand.add(threading.get_ident())
    try:
        image = served.predictor.admit(data)
        answer = _answer(served, image, alone=len(_in_hand) == 1)
    finally:
        _in_hand.remove(threading.get_ident())
    served.drift.observe(image.thumbnail, next(iter(answer["probabilities"].values())))
    for label in [answer["label"]] if "label" in answer else answer["labels"] or ["(none)"]:
        metrics.ANSWERS.labels(served.version.name, served.version.number, label).inc()
    return answer


def explain(served: Served, data: bytes) -> dict[str, Any]:
    image = served.predictor.admit(data)
    answer, shown = _answer(served, image), rise.for_display(image.full)
    label = rise.explained_class(answer)
    # One mask at a time, on one thread: /predict waits for one inference at most.
    weights = rise.saliency(served.predictor, image.prepared, label)
    pictures = {
        "image": data_url(rise.png(shown)),
        "overlay": data_url(rise.png(rise.overlay(shown, weights, served.predictor.bundle.preprocess))),
    }
    return {**answer, "explains": label, **pictures}


def _answer(served: Served, image: Admitted, alone: bool = False) -> dict[str, Any]:
    return {**served.predictor.answer(image, alone), "model": served.version.identity}
