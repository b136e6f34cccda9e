"""A step in a pod, whose workspace starts empty and is then thrown away, and the task that ends each run.

A run keeps a record in the object store of how far it has come, because a pod that is killed can say nothing.
"""

from pathlib import Path
from typing import Any

from cxrflow import progress
from cxrflow.data.storage.publishing import open_remote, published, share_splits
from cxrflow.errors import CxrflowError
from cxrflow.files import read_json
from cxrflow.home import Home
from cxrflow.pipeline.caches import carried
from cxrflow.pipeline.own_networks import fetched
from cxrflow.pipeline.webhook import Outcome, announce
from cxrflow.recipes.schema import Recipe
from cxrflow.steps.running import RESULT, STEPS, run_step

FORMAT = 1


def run_in_pod(home: Home, step: str, recipe: Recipe, out: Path, **inputs: Path | str) -> str:
    remote, name = open_remote(home), _record_name(home)

    def record(**fields: Any) -> None:
        if home.settings.pipeline_run:  # Another pipeline that uses these components has no exit task to read it.
            remote.write_record(name, remote.read_record(name, FORMAT) | fields | {"format": FORMAT})

    record(step=step)
    # Each has a default that lives in the workspace, and would be lost with the pod.
    if not home.settings.tracking_uri or not home.settings.hash_key:
        raise CxrflowError("a step in a pod needs both MLFLOW_TRACKING_URI and CXRFLOW_HASH_KEY")
    if step == "ingest":
        inputs["data_version"] = inputs.get("data_version") or published(remote)
        record(data_version=inputs["data_version"])
        share_splits(home, remote)
    if step in ("ingest", "validate", "train"):
        recipe = fetched(home, recipe)
    with carried(step, recipe, home.cache, remote):
        summary = run_step(home, step, recipe, out, **inputs)
    if step == "validate":
        share_splits(home, remote)
    if (out / RESULT).exists():
        record(step=None, result=read_json(out / RESULT))
    else:  # The next pod may never start.
        order = list(STEPS)
        record(step=order[order.index(step) + 1])
    return summary


def end_run(home: Home, recipe: Recipe) -> str:
    """The webhook hears of the run even if MLflow or the object store is what failed."""
    from cxrflow.registry.runs import abandon_open_runs

    run, name = home.settings.pipeline_run, _record_name(home)
    try:
        abandon_open_runs(home)
    except CxrflowError as error:
        progress.note(f"MLflow runs that are still open were not closed: {error}")
    try:
        remote = open_remote(home)
        record = remote.read_record(name, FORMAT)
    except CxrflowError as error:
        announce(home.settings, Outcome(recipe=recipe.name, model=recipe.model, run=run, outcome="unknown"))
        raise CxrflowError(f"the run's outcome cannot be read: {error}") from error
    outcome = Outcome.of(
        recipe, record.get("result", {}), record.get("step", "ingest"), record.get("data_version"), run
    )
    announce(home.settings, outcome)
    remote.delete(name)
    return outcome.text


def _record_name(home: Home) -> str:
    return f"runs/{home.settings.pipeline_run}.json"
