"""Runs and schedules on Kubeflow. Each recipe has its own, found by its name, so every call is safe to repeat."""

import hashlib
import json
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

from kfp_server_api import ApiException

from cxrflow.errors import CxrflowError
from cxrflow.pipeline.connection import connect, every
from cxrflow.pipeline.graph import arguments, build_pipeline, compile_to
from cxrflow.pipeline.monitoring import build_monitoring
from cxrflow.recipes.schema import Recipe
from cxrflow.settings import Settings

EXPERIMENT = "cxrflow"
MONITOR = "monitor:"  # Before a model's name, for its schedule. No recipe's name has a colon.
_PREFIX = "cxrflow-"
_ENDED = ("SUCCEEDED", "SKIPPED", "FAILED", "CANCELED")


@dataclass(frozen=True)
class Cluster:
    settings: Settings
    client: Any
    experiment: str
    scratch: Path

    @cached_property
    def package(self) -> Path:
        """The compiled pipeline. It travels with each request, so no uploaded version can go stale."""
        return compile_to(build_pipeline(self.settings), self.scratch / "cxrflow.yaml")

    def submit(self, recipe: Recipe, data_version: str) -> dict[str, Any]:
        request = self._request(recipe.name, self.package, arguments(recipe, data_version))
        unfinished = self._unfinished_runs(self._schedules(recipe.name), _PREFIX + recipe.name)
        run = next((found for found in unfinished if not self._is_stuck(found)), None)
        if run and (run.runtime_config and run.runtime_config.parameters) != request["params"]:
            raise CxrflowError(f"another run of it is in progress ({self._link(run)}): try again when that has ended")
        action = "already running" if run else "started"
        ended = self._end_stuck(unfinished)
        run = run or self.client.run_pipeline(**request)
        return {"recipe": recipe.name, "action": action, "run": run.run_id, "url": self._link(run), **ended}

    def schedule(self, recipe: Recipe, cron: str) -> dict[str, Any]:
        return self._schedule(recipe.name, self.package, arguments(recipe, ""), cron)

    def schedule_monitor(self, model: str, sources: Sequence[str], cron: str) -> dict[str, Any]:
        package = compile_to(build_monitoring(self.settings), self.scratch / "monitor.yaml")
        return self._schedule(MONITOR + model, package, {"model": model, "sources": list(sources)}, cron)

    def _schedule(self, name: str, package: Path, parameters: dict[str, Any], cron: str) -> dict[str, Any]:
        """KFP cannot change a schedule, so it is replaced. If that is cut short, repeating it finishes the job."""
        request = self._request(name, package, parameters)
        request |= {"cron_expression": cron, "max_concurrency": 1, "no_catchup": True}
        description = f"Made by cxrflow schedule: {_digest(request)}"
        existing = self._schedules(name)
        # A stuck run may never be seen to end, and its schedule would wait for it. A new schedule does not.
        held_up = {run.recurring_run_id for run in self._unfinished_runs(existing) if self._is_stuck(run)}
        usable = (found for found in existing if found.recurring_run_id not in held_up)
        kept = next((found for found in usable if found.description == description), None)
        stale = [found for found in existing if found is not kept]
        ended = self._make_idle(stale)
        chosen = kept or self.client.create_recurring_run(**request, description=description, enabled=False)
        for found in stale:
            self.client.delete_recurring_run(found.recurring_run_id)
        if chosen.status != "ENABLED":
            self.client.enable_recurring_run(chosen.recurring_run_id)
        unchanged = kept and not stale and kept.status == "ENABLED"
        action = "unchanged" if unchanged else "updated" if existing else "created"
        return {**_described(chosen), "enabled": True, "action": action, **ended}

    def unschedule(self, name: str) -> dict[str, Any]:
        existing = self._schedules(name)
        ended = self._make_idle(existing)
        for found in existing:
            self.client.delete_recurring_run(found.recurring_run_id)
        return {"recipe": name, "action": "removed" if existing else "not scheduled", **ended}

    def schedules(self) -> list[dict[str, Any]]:
        return sorted(map(_described, self._schedules()), key=lambda found: found["recipe"])

    def stuck_runs(self) -> list[str]:
        """Links to those that hold up a schedule."""
        return [self._link(run) for run in self._unfinished_runs(self._schedules()) if self._is_stuck(run)]

    def _request(self, name: str, package: Path, parameters: dict[str, Any]) -> dict[str, Any]:
        require_registry(self.settings)
        return {
            "experiment_id": self.experiment,
            "job_name": _PREFIX + name,
            "pipeline_package_path": str(package),
            "params": parameters,
            "service_account": self.settings.kfp_service_account,
        }

    def _schedules(self, name: str | None = None) -> list[Any]:
        return [
            found
            for found in every(self.client.list_recurring_runs, "recurring_runs", self.experiment)
            if found.display_name.startswith(_PREFIX) and name in (None, found.display_name.removeprefix(_PREFIX))
        ]

    def _unfinished_runs(self, schedules: list[Any], name: str | None = None) -> list[Any]:
        """Those of the schedules, and those that were submitted under `name`."""
        scheduled = {found.recurring_run_id for found in schedules}
        return [
            run
            for run in (every(self.client.list_runs, "runs", self.experiment) if schedules or name else ())
            if run.state not in _ENDED and (run.recurring_run_id in scheduled or (name and run.display_name == name))
        ]

    def _is_stuck(self, run: Any) -> bool:
        """Archived, or older than the deadline since its last retry. KFP counts both as running."""
        retries = [now.update_time for before, now in pairwise(run.state_history or ()) if before.state in _ENDED]
        age = datetime.now(UTC) - max([run.created_at, *retries])
        return bool(run.storage_state == "ARCHIVED" or age > timedelta(hours=self.settings.run_deadline_hours))

    def _end_stuck(self, runs: list[Any]) -> dict[str, list[str]]:
        """Archiving a run does not stop it, so it is terminated before another takes its place."""
        stuck = [run for run in runs if self._is_stuck(run)]
        for run in stuck:
            try:
                if run.state != "CANCELING":  # KFP refuses to terminate a run twice.
                    self.client.terminate_run(run.run_id)
            except ApiException:
                # It also fails for a run whose workflow is gone, though only after it has marked the run.
                if self.client.get_run(run.run_id).state not in ("CANCELING", *_ENDED):
                    raise
        return {"terminated": list(map(self._link, stuck))} if stuck else {}

    def _make_idle(self, schedules: list[Any]) -> dict[str, list[str]]:
        """A schedule's runs belong to it: they go when it goes, and its successor would not wait for them."""
        unfinished = self._unfinished_runs(schedules)
        for run in unfinished:
            if not self._is_stuck(run):
                raise CxrflowError(f"a scheduled run is in progress ({self._link(run)}): try again when it has ended")
        return self._end_stuck(unfinished)

    def _link(self, run: Any) -> str:
        return f"{str(self.settings.kfp_host).rstrip('/')}/#/runs/details/{run.run_id}"


def require_registry(settings: Settings) -> None:
    """A node looks for a bare name among Docker Hub's own images, and goes on trying for hours."""
    used = {"CXRFLOW_IMAGE": settings.image}
    if settings.has_gpus:
        used["CXRFLOW_TRAIN_IMAGE"] = settings.train_image
    if bare := [f"{variable} is {image}" for variable, image in used.items() if "/" not in image]:
        raise CxrflowError(
            f"{' and '.join(bare)}, with no registry to pull from: give the name that `make push` pushed, "
            "or docker.io/library/NAME for an image that is already on the nodes"
        )


@contextmanager
def open_cluster(settings: Settings) -> Iterator[Cluster]:
    with connect(settings) as client, tempfile.TemporaryDirectory() as scratch:
        experiment = client.create_experiment(EXPERIMENT, namespace=settings.kfp_namespace).experiment_id
        if not experiment:
            raise CxrflowError(f"{settings.kfp_host} answers, but not as Kubeflow Pipelines does: is it a login page?")
        yield Cluster(settings, client, experiment, Path(scratch))


def _digest(request: dict[str, Any]) -> str:
    whole = request | {"pipeline_package_path": Path(request["pipeline_package_path"]).read_text("utf-8")}
    return hashlib.sha256(json.dumps(whole).encode()).hexdigest()[:16]


def _described(schedule: Any) -> dict[str, Any]:
    cron = schedule.trigger.cron_schedule
    return {
        "recipe": schedule.display_name.removeprefix(_PREFIX),
        "cron": cron.cron.removeprefix("0 ") if cron else None,
        "enabled": schedule.status == "ENABLED",
        "id": schedule.recurring_run_id,
    }
