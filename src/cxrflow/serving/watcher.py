"""Following an alias: each new version is fetched, checked and warmed before it takes a request."""

import dataclasses
import gc
import logging
import shutil
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from filelock import FileLock

from cxrflow.errors import CxrflowError, first_line
from cxrflow.files import read_json, require_format, write_json
from cxrflow.home import Home
from cxrflow.inference.predictor import Predictor
from cxrflow.model_version import Version
from cxrflow.registry.bundles import load_bundle
from cxrflow.registry.champions import record_champion, standing
from cxrflow.registry.faults import by_loading_all_but
from cxrflow.registry.pages import update_pages
from cxrflow.registry.versions import CHAMPION, Reference, find
from cxrflow.serving import metrics
from cxrflow.serving.drift import Drift
from cxrflow.serving.logs import log

FORMAT = 1
POLL_SECONDS = 1.0
RETRY_SECONDS = 10.0  # Before a version that did not load is tried again.


@dataclass(frozen=True)
class Served:
    """A request takes one of these at its start, so it cannot mix versions."""

    version: Version
    predictor: Predictor
    drift: Drift


@dataclass(frozen=True)
class Refusal:
    version: int
    reason: str
    message: str


class Watcher:
    def __init__(self, home: Home, reference: Reference) -> None:
        self.reference = reference
        self.served: Served | None = None
        self.refusal: Refusal | None = None
        self.registry_problem: str | None = None
        self.absence = "the endpoint is starting"
        self._home = home
        self._folder = home.state / "serving" / str(reference).replace("/", "=")
        self._retry_at: dict[str, float] = {}
        self._shown: tuple[object, Refusal | None] = None, None
        self._stopping = threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._follow, name="watcher", daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()

    def _follow(self) -> None:
        while not self._stopping.is_set():
            before = self.served and self.served.version.key
            try:
                self._refresh()
                self._update_pages()
            except Exception as error:  # Whatever went wrong, the next champion must still be noticed.
                log("watcher_error", logging.ERROR, message=f"{type(error).__name__}: {first_line(error)}")
            if self.served:
                self.served.drift.publish()
            self._stopping.wait(POLL_SECONDS)
            if before and before != (self.served and self.served.version.key):
                gc.collect()  # The tracebacks of refused images hold on to the old model, in cycles.

    def _refresh(self) -> None:
        try:
            wanted, objection, earlier = self._ask_registry()
        except CxrflowError as error:
            self._note_registry(str(error))
            self.absence = "MLflow cannot be reached, and there is no local copy of a model"
            self._serve_local_copy()
            return
        self._note_registry(None)
        if wanted is None:
            self.absence = self.reference.absence()
            self._refuse(None)
            return
        if objection:
            reason = "failed_gate" if wanted.gate != "passed" else "changes_classes"
            self._refuse(Refusal(wanted.number, reason, f"{objection}, and has no override tag that says true"))
        elif self._is_serving(wanted):
            self._refuse(None)
        elif self._is_due(wanted):
            try:
                self._serve(wanted)
                self._refuse(None)
                self._record()
            except CxrflowError as error:
                self._refuse(Refusal(wanted.number, "failed_check", str(error)))
        if self.refusal:
            self.absence = self.refusal.message
            self._fall_back(earlier)

    def _ask_registry(self) -> tuple[Version | None, str | None, Iterable[Version]]:
        """The version that is wanted, why it may not be served, and what every endpoint would serve in its place."""
        if self.reference.alias == CHAMPION:
            now = standing(self._home, self.reference.name)
            if now.champion and now.ranks:
                return now.champion, now.objection(now.champion), now.besides(now.champion)
            wanted = now.champion
        else:
            wanted = find(self._home, self.reference)
        return wanted, wanted.objection(self._latest()) if wanted else None, ()

    def _record(self) -> None:
        """For an MLflow that does not keep the record itself. cxrflow's own does, and lets endpoints only read."""
        if self.reference.alias == CHAMPION:
            try:
                record_champion(self._home, self.reference.name)
            except CxrflowError as error:
                log("champion_not_recorded", logging.WARNING, message=str(error))

    def _update_pages(self) -> None:
        """The same holds for what MLflow's pages say is served."""
        served = self.served.version if self.served else None
        if self.reference.alias == CHAMPION and (state := (served and served.key, self.refusal)) != self._shown:
            self._shown = state
            with suppress(CxrflowError):
                update_pages(self._home, self.reference.name, by_loading_all_but(served))

    def _fall_back(self, earlier: Iterable[Version]) -> None:
        for version in earlier:
            if self._is_serving(version):
                return
            if self._is_due(version):
                with suppress(CxrflowError):
                    self._serve(version)
                    return
        # There is no record to go by, so stay with what was served here, unless its override has been taken away.
        if last := self._latest():
            now = find(self._home, Reference(last.name, None, last.number))
            if now and now.run_id == last.run_id and now.objection(None):
                self._withdraw(last)
        self._serve_local_copy()

    def _latest(self) -> Version | None:
        return self.served.version if self.served else self._last_served()

    def _is_serving(self, version: Version) -> bool:
        """`version` is as the registry has it now, with what `monitor` last found."""
        if serving := self.served is not None and self.served.version.key == version.key:
            metrics.BELOW_FLOOR.set(version.is_below_floor)
        return serving

    def _is_due(self, version: Version) -> bool:
        return time.monotonic() >= self._retry_at.get(version.key, 0)

    def _serve(self, version: Version) -> None:
        self._retry_at[version.key] = time.monotonic() + RETRY_SECONDS
        self._folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self._folder / "lock"):  # Workers share the folder.
            predictor = load_bundle(self._home, version, self._folder / version.key)
            predictor.spread_lone_images()
            record = {"format": FORMAT, "version": dataclasses.asdict(version)}
            write_json(self._folder / "served.json", record)
            for other in self._folder.iterdir():
                if other.is_dir() and other.name != version.key:
                    shutil.rmtree(other)
        del self._retry_at[version.key]
        before, self.served = self.served, Served(version, predictor, Drift(predictor.bundle.reference))
        metrics.record_swap(before.version if before else None, version)
        log("serving", model=version.name, version=version.number, gate=version.gate)

    def _withdraw(self, version: Version) -> None:
        (self._folder / "served.json").unlink(missing_ok=True)
        self.served = None
        metrics.BELOW_FLOOR.set(0)
        metrics.SERVING.labels(version.name, version.number, version.gate).set(0)

    def _last_served(self) -> Version | None:
        """A local copy that cannot be read is as good as none."""
        try:
            record = read_json(self._folder / "served.json")
            require_format("the endpoint's local copy", record["format"], FORMAT)
            return Version(**record["version"])
        except (OSError, ValueError, LookupError, TypeError, CxrflowError):
            return None

    def _serve_local_copy(self) -> None:
        """After a restart, serve what was served before."""
        if self.served is None and (last := self._last_served()) and not last.objection(None):
            self._serve(last)

    def _refuse(self, refusal: Refusal | None) -> None:
        if refusal and refusal != self.refusal:
            log("champion_refused", logging.WARNING, **dataclasses.asdict(refusal))
        self.refusal = refusal
        metrics.record_refusal(refusal.reason if refusal else None)

    def _note_registry(self, problem: str | None) -> None:
        if bool(problem) != bool(self.registry_problem):
            log("registry_down" if problem else "registry_up", logging.WARNING, message=problem)
        self.registry_problem = problem
        metrics.REGISTRY_UP.set(not problem)
