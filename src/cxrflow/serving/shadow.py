"""Scoring each answered image with the challenger too, afterwards, and with whatever the champion leaves idle."""

import logging
import pickle
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import deque
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cxrflow.errors import CxrflowError, first_line
from cxrflow.home import Home
from cxrflow.imaging.radiograph import Grey, Radiograph
from cxrflow.model_version import Version
from cxrflow.monitoring.record import of_answer
from cxrflow.processes import with_this_package
from cxrflow.recipes.schema import Preprocess
from cxrflow.registry.downloads import BUNDLE, download
from cxrflow.registry.versions import CHALLENGER, Reference, find
from cxrflow.serving import metrics
from cxrflow.serving.logs import log
from cxrflow.serving.recorder import Recorder
from cxrflow.serving.watcher import POLL_SECONDS, RETRY_SECONDS

MAX_WAITING_BYTES = 128 * 2**20
STOP_SECONDS = 10.0


@dataclass(frozen=True)
class Answered:
    """An image that a version has answered, and that answer's row of the record, less the answer itself."""

    row: dict[str, Any]
    version: int
    image: Radiograph
    thumbnail: Grey
    prepared: Grey
    steps: Preprocess
    sent: threading.Event
    whole: bool = True  # Otherwise `image` has lost its pixels.

    @property
    def size(self) -> int:
        return self.image.pixels.nbytes + self.prepared.nbytes + self.thumbnail.nbytes


class _Challenger:
    """A version in a process of its own."""

    def __init__(self, home: Home, version: Version) -> None:
        self.version = version
        with tempfile.TemporaryDirectory(dir=home.state, prefix="shadow-") as scratch:
            bundle = download(home, version, BUNDLE, Path(scratch, "bundle"))
            self._socket, theirs = socket.socketpair()
            with theirs:
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-m", "cxrflow.serving.shadow_worker", bundle, str(theirs.fileno())],
                    env=with_this_package(),
                    stdin=subprocess.DEVNULL,
                    pass_fds=[theirs.fileno()],
                )
            try:
                self.steps: Preprocess = self._receive()
            except BaseException:
                self.close()
                raise

    def score(self, job: Answered) -> dict[str, Any]:
        with self._socket.makefile("wb") as request:
            prepared = job.prepared if job.steps == self.steps else None
            pickle.dump((job.image, job.thumbnail, prepared), request, pickle.HIGHEST_PROTOCOL)
        return dict(self._receive())

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._socket.close()

    def _receive(self) -> Any:
        with self._socket.makefile("rb") as answer:
            if isinstance(value := pickle.load(answer), CxrflowError):
                raise value
        return value


class Shadow:
    def __init__(self, home: Home, recorder: Recorder) -> None:
        self._home, self._recorder = home, recorder
        self._challenger: _Challenger | None = None
        self._expected = True  # That there is a challenger. Until MLflow has been asked, there may be.
        self._waiting: deque[Answered] = deque()
        self._held = 0
        self._changed = threading.Condition()
        self._stopping = False
        self._thread = threading.Thread(target=self._work, name="shadow", daemon=True)

    @property
    def version(self) -> Version | None:
        return challenger.version if (challenger := self._challenger) else None

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """What is waiting is scored first, as far as time allows."""
        with self._changed:
            self._stopping = True
            self._changed.notify()
        self._thread.join(STOP_SECONDS)
        metrics.SHADOWED.labels("skipped").inc(len(self._waiting))

    def offer(self, job: Answered) -> None:
        challenger = self._challenger
        if challenger and challenger.steps == job.steps:  # Then a hundred times as many can wait.
            job = replace(job, image=replace(job.image, pixels=job.thumbnail[:0]), whole=False)
        with self._changed:
            if self._expected and self._held + job.size > MAX_WAITING_BYTES:
                metrics.SHADOWED.labels("skipped").inc()
            elif self._expected:
                self._waiting.append(job)
                self._held += job.size
                self._changed.notify()

    def _work(self) -> None:
        due = 0.0
        while self._waiting or not self._stopping:
            try:
                if time.monotonic() >= due:
                    due = time.monotonic() + POLL_SECONDS
                    self._follow()
                if job := self._next(due):
                    self._score(job)
            except Exception as error:  # Whatever goes wrong with the challenger, callers never learn of it.
                log("shadow_error", logging.WARNING, message=f"{type(error).__name__}: {first_line(error)}")
                self._dismiss()
                self._expected, due = False, time.monotonic() + RETRY_SECONDS
        self._dismiss()

    def _follow(self) -> None:
        try:
            wanted = find(self._home, Reference(self._recorder.model, CHALLENGER))
        except CxrflowError:  # The watcher reports that MLflow is down.
            wanted = self.version
        self._expected = wanted is not None
        if (wanted and wanted.key) != (self.version and self.version.key):
            self._dismiss()
            self._challenger = _Challenger(self._home, wanted) if wanted else None
            log("shadowing", model=self._recorder.model, version=wanted and wanted.number)

    def _next(self, due: float) -> Answered | None:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._stopping, due - time.monotonic())
            if not self._waiting:
                return None
            self._held -= self._waiting[0].size
            return self._waiting.popleft()

    def _score(self, job: Answered) -> None:
        challenger = self._challenger
        if challenger and challenger.version.number == job.version:
            return
        if challenger and (job.whole or job.steps == challenger.steps):
            job.sent.wait(POLL_SECONDS)  # A caller who is slow to read holds up nobody for long.
            self._recorder.add(job.row | of_answer(challenger.score(job)), challenger.version, shadow=True)
            metrics.SHADOWED.labels("scored").inc()
        else:
            metrics.SHADOWED.labels("skipped").inc()

    def _dismiss(self) -> None:
        challenger, self._challenger = self._challenger, None
        if challenger:
            challenger.close()
