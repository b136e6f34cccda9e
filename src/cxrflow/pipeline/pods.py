"""A step in a pod, whose workspace starts empty and is then thrown away, and the task that ends each run."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cxrflow import progress
from cxrflow.data.storage.publishing import open_remote, published, share_splits
from cxrflow.errors import CxrflowError
from cxrflow.files import read_json
from cxrflow.home import Home
from cxrflow.object_store import Prefix
from cxrflow.pipeline.caches import ROOM, carried
from cxrflow.pipeline.own_networks import fetched
from cxrflow.pipeline.webhook import Outcome, announce
from cxrflow.recipes.schema import Recipe
from cxrflow.steps.preprocess import refill
from cxrflow.steps.running import RESULT, STEPS, run_step

FORMAT = 1


@dataclass(frozen=True)
class Record:
    """How far a run has come. It is in the object store, because a pod that is killed can say nothing.

    Another pipeline that uses these components has no exit task to read it, and so has none.
    """

    home: Home
    remote: Prefix

    @property
    def name(self) -> str:
        return f"runs/{self.home.settings.pipeline_run}.json"

    def read(self) -> dict[str, Any]:
        return self.remote.read_record(self.name, FORMAT) if self.home.settings.pipeline_run else {}

    def update(self, **fields: Any) -> None:
        if self.home.settings.pipeline_run:
            self.remote.write_record(self.name, self.read() | fields | {"format": FORMAT})

    def data_version(self, given: str) -> str:
        """The first task to ask settles it, so that what is published meanwhile waits for the next run."""
        version = given or self.read().get("data_version") or published(self.remote)
        self.update(data_version=version)
        return version

    def tell(self, recipe: Recipe, fields: dict[str, Any]) -> Outcome:
        """Call the webhook, unless that is what it last heard of this run."""
        result, step, run = fields.get("result", {}), fields.get("step", "ingest"), self.home.settings.pipeline_run
        outcome = Outcome.of(recipe, result, step, fields.get("data_version"), run)
        if fields.get("told") != outcome.text:
            announce(self.home.settings, outcome)
        return outcome


def require_settings(home: Home) -> None:
    """Each has a default that lives in the workspace, and would be lost with the pod."""
    if not home.settings.tracking_uri or not home.settings.hash_key:
        raise CxrflowError("a step in a pod needs both MLFLOW_TRACKING_URI and CXRFLOW_HASH_KEY")


def run_in_pod(home: Home, step: str, recipe: Recipe, out: Path, **inputs: Path | str) -> str:
    record = Record(home, remote := open_remote(home))
    record.update(step=step)
    require_settings(home)
    if step == "ingest":
        inputs["data_version"] = record.data_version(str(inputs.get("data_version", "")))
        share_splits(home, remote)
    if step in ("ingest", "validate", "train"):
        recipe = fetched(home, recipe)
    with carried(home.cache, remote, room=math.inf if step == "train" else ROOM):  # Train reads all many times over.
        if "pixels" in inputs:
            refill(home, recipe, Path(inputs["checked"]), Path(inputs["pixels"]))
        summary = run_step(home, step, recipe, out, **inputs)
    if step == "validate":
        share_splits(home, remote)
    if not (out / RESULT).exists():  # The next pod may never start.
        order = list(STEPS)
        record.update(step=order[order.index(step) + 1])
        return summary
    record.update(step=None, result=read_json(out / RESULT))
    # The run failed, and has been retried. Kubeflow does not repeat an exit task that went well.
    if "told" in (fields := record.read()):
        record.update(told=record.tell(recipe, fields).text)
    return summary


def end_run(home: Home, recipe: Recipe) -> str:
    """The webhook hears of the run even if MLflow or the object store is what failed."""
    from cxrflow.registry.runs import abandon_open_runs

    try:
        abandon_open_runs(home)
    except CxrflowError as error:
        progress.note(f"MLflow runs that are still open were not closed: {error}")
    try:
        record = Record(home, open_remote(home))
        fields = record.read()
    except CxrflowError as error:
        run = home.settings.pipeline_run
        announce(home.settings, Outcome(recipe=recipe.name, model=recipe.model, run=run, outcome="unknown"))
        raise CxrflowError(f"the run's outcome cannot be read: {error}") from error
    outcome = record.tell(recipe, fields)
    if outcome.outcome == "failed":  # It may yet be retried.
        record.update(told=outcome.text)
    else:
        record.remote.delete(record.name)
    return outcome.text
