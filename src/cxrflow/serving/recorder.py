"""Keeping the record of answers, on a thread of its own, so that it never fails or holds up a request."""

import logging
import threading
import time
from collections import deque
from datetime import timedelta
from typing import Any

from cxrflow.errors import first_line
from cxrflow.home import Home
from cxrflow.inference.bundle import key_id
from cxrflow.model_version import Version
from cxrflow.monitoring import hashes
from cxrflow.monitoring.ids import AnswerId
from cxrflow.monitoring.parts import today
from cxrflow.monitoring.record import Record, new_row
from cxrflow.serving import metrics
from cxrflow.serving.logs import log

WRITE_SECONDS = 1.0
TIDY_SECONDS = 600.0
MAX_UNWRITTEN = 50_000  # Of about 2 KB each.
ROWS_AT_ONCE = 1000  # Converting them holds the interpreter lock.
STOP_SECONDS = 15.0


class Recorder:
    def __init__(self, home: Home, model: str) -> None:
        self.model, self.key, self.days = model, home.hash_key(), home.settings.answers_days
        self.record, self._key_id = Record.open(home, model), key_id(self.key)
        self._unwritten: deque[dict[str, Any]] = deque()
        self._failing = False
        self._stopping = threading.Event()
        self._writer = threading.Thread(target=self._keep_writing, name="recorder", daemon=True)

    def start(self) -> None:
        self._writer.start()
        threading.Thread(target=self._keep_tidying, name="tidier", daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()
        self._writer.join(STOP_SECONDS)
        if self._unwritten:
            metrics.RECORDS_DROPPED.inc(len(self._unwritten))
            log("records_dropped", logging.ERROR, count=len(self._unwritten))

    def new_row(self, version: Version, data: bytes = b"") -> dict[str, Any]:
        file = hashes.of_bytes(self.key, data)
        given = AnswerId.new(self.key, self.model, version.number, today() + timedelta(self.days or -1), file)
        return new_row(given.text, given.until) | {"key_id": self._key_id, "file": file}

    def is_recorded(self, answer_id: str, version: Version, file: str) -> bool:
        """Whether that is the id of this version's answer for this file."""
        given = AnswerId.parse(self.key, self.model, answer_id)
        return given is not None and given.version == version.number and file.startswith(given.file)

    def add(self, row: dict[str, Any], version: Version, shadow: bool = False) -> None:
        if len(self._unwritten) >= MAX_UNWRITTEN:
            metrics.RECORDS_DROPPED.inc()
        elif self.days:
            self._unwritten.append(row | {"version": version.number, "run": version.run_id, "shadow": shadow})

    def add_refusal(self, code: str, version: Version) -> None:
        """Of a whole request, before any image of it was read."""
        self.add(self.new_row(version) | {"file": None, "refusal": code}, version)

    def _keep_writing(self) -> None:
        while not self._stopping.wait(WRITE_SECONDS):
            self._write()
        deadline = time.monotonic() + STOP_SECONDS / 3
        while not self._write() and time.monotonic() < deadline:
            time.sleep(WRITE_SECONDS)

    def _write(self) -> bool:
        """Rows stay until they are written, however long the store is away."""
        if not (waiting := list(self._unwritten.copy())):
            return True
        try:
            for start in range(0, len(waiting), ROWS_AT_ONCE):
                self.record.answers.add(rows := waiting[start : start + ROWS_AT_ONCE])
                for _ in rows:
                    self._unwritten.popleft()
        except Exception as error:
            if not self._failing:
                log("record_down", logging.ERROR, message=first_line(error))
            self._failing = True
        else:
            if self._failing:
                log("record_up", logging.WARNING)
            self._failing = False
        metrics.RECORD_UP.set(not self._failing)
        return not self._failing

    def _keep_tidying(self) -> None:
        while not self._stopping.is_set():
            try:
                self.record.tidy()
            except Exception as error:
                log("record_not_tidied", logging.WARNING, message=first_line(error))
            self._stopping.wait(TIDY_SECONDS)
