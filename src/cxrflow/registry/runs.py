"""The MLflow run of one recipe. Train starts it, evaluate adds to it and register ends it."""

import re
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mlflow.entities import Metric, Param
from mlflow.exceptions import MlflowException

from cxrflow import progress
from cxrflow.errors import CxrflowError
from cxrflow.home import Home
from cxrflow.registry.connection import EXPERIMENT, connect, experiment_id, is_absent

RECIPE = "recipe.yaml"  # Among its files.
PIPELINE_RUN = "pipeline_run"  # A tag: the run on Kubeflow that this one is part of.


@dataclass(frozen=True)
class Run:
    home: Home
    id: str

    @classmethod
    def start(cls, home: Home, name: str, tags: Mapping[str, str], among: str = EXPERIMENT) -> "Run":
        owner = {PIPELINE_RUN: run} if (run := home.settings.pipeline_run) else {}
        with connect(home) as client:
            experiment = experiment_id(client, home, among)
            if same := tags.get("fingerprint"):  # An attempt that was killed could not end its run.
                for killed in client.search_runs([experiment], f"status = 'RUNNING' AND tags.fingerprint = '{same}'"):
                    client.set_terminated(killed.info.run_id, "KILLED")
            created = client.create_run(experiment, tags={**tags, **owner}, run_name=name)
        progress.emit("run", id=created.info.run_id)
        return cls(home, created.info.run_id)

    def parameter(self, name: str) -> str | None:
        """None also if the run is gone, which a version may outlast."""
        with connect(self.home) as client:
            try:
                return dict[str, str](client.get_run(self.id).data.params).get(name)
            except MlflowException as error:
                if is_absent(error):
                    return None
                raise

    def file_names(self) -> list[str]:
        """None if the run is gone."""
        with connect(self.home) as client:
            try:
                return [file.path for file in client.list_artifacts(self.id)]
            except MlflowException as error:
                if is_absent(error):
                    return []
                raise

    def read_file(self, name: str) -> bytes:
        with connect(self.home) as client, tempfile.TemporaryDirectory() as scratch:
            return Path(client.download_artifacts(self.id, name, scratch)).read_bytes()

    def log_parameters(self, values: Mapping[str, Any]) -> None:
        parameters = [Param(_key(name), str(value)[:6000]) for name, value in _flatten(values)]
        with connect(self.home) as client:
            client.log_batch(self.id, params=parameters)

    def log_metrics(self, values: Mapping[str, float], step: int = 0) -> None:
        now = int(time.time() * 1000)
        with connect(self.home) as client:
            client.log_batch(self.id, [Metric(_key(name), value, now, step) for name, value in values.items()])

    def log_files(self, *paths: Path) -> None:
        with connect(self.home) as client:
            for path in paths:
                if path.is_dir():
                    client.log_artifacts(self.id, str(path), path.name)
                else:
                    client.log_artifact(self.id, str(path))

    def finish(self) -> None:
        with connect(self.home) as client:
            client.set_terminated(self.id)

    def abandon(self) -> None:
        """Mark the run as failed, unless it has ended. MLflow itself may be what failed."""
        with suppress(CxrflowError), connect(self.home) as client:
            if client.get_run(self.id).info.status == "RUNNING":
                client.set_terminated(self.id, "FAILED")

    @contextmanager
    def failing_on_error(self) -> Iterator["Run"]:
        try:
            yield self
        except BaseException:
            self.abandon()
            raise


def abandon_open_runs(home: Home) -> None:
    """Those of this pipeline run, and the old ones of any: a run that is terminated gets no exit task."""
    with connect(home) as client:
        running = f"attributes.status = 'RUNNING' AND tags.{PIPELINE_RUN} != ''"
        for run in client.search_runs([experiment_id(client, home)], running):
            age = time.time() - run.info.start_time / 1000
            if run.data.tags[PIPELINE_RUN] == home.settings.pipeline_run or age > 3600 * (
                home.settings.run_deadline_hours + 24
            ):
                client.set_terminated(run.info.run_id, "FAILED")


def _flatten(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _key(name: str) -> str:
    """MLflow takes few characters in a key, and a class may be called anything."""
    return re.sub(r"[^\w\-./ ]|\.\.+|//+|/\./", "_", name)[:250]
