"""The process in which a challenger scores: `python -m cxrflow.serving.shadow_worker BUNDLE SOCKET`.

A thread of the endpoint could not be given a low priority, since it would then hold the interpreter lock for long.
"""

import os
import pickle
import signal
import socket
import sys
from pathlib import Path
from typing import Any

import psutil

from cxrflow.errors import CxrflowError, ImageError
from cxrflow.imaging.radiograph import Grey, Radiograph
from cxrflow.inference.predictor import Predictor


def _give_way() -> None:
    """From here on it runs only on cores that have nothing else to do."""
    os.nice(19)
    if sys.platform == "linux":
        for thread in psutil.Process().threads():
            os.sched_setscheduler(thread.id, os.SCHED_IDLE, os.sched_param(0))


def _outcome(predictor: Predictor, image: Radiograph, thumbnail: Grey, prepared: Grey | None) -> dict[str, Any]:
    try:
        return predictor.answer(predictor.admit_decoded(image, thumbnail, prepared))
    except ImageError as error:
        return error.as_json()


def _serve(bundle: Path, parent: socket.socket) -> None:
    with parent.makefile("rb") as requests, parent.makefile("wb") as answers:

        def send(value: object) -> None:
            pickle.dump(value, answers)
            answers.flush()

        try:
            predictor = Predictor(bundle)
        except CxrflowError as error:
            send(error)
            return
        _give_way()
        send(predictor.bundle.preprocess)
        while requests.peek(1):
            send(_outcome(predictor, *pickle.load(requests)))


if __name__ == "__main__":
    for kind in signal.SIGINT, signal.SIGTERM:  # It ends when the endpoint hangs up, which may still have work for it.
        signal.signal(kind, signal.SIG_IGN)
    _serve(Path(sys.argv[1]), socket.socket(fileno=int(sys.argv[2])))
