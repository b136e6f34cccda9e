"""A step in a pod, whose workspace starts empty and is then thrown away, and the task that ends each run.

A run keeps a record in the object store of how far it has come, because a pod that is killed can say nothing.
"""

from pathlib import Path
from typing import Any

from cxrflow import progress
from cxrflow.data.publishing import open_remote, published, share_splits
from cxrflow.errors import CxrflowError
from cxrflow.files import read_json
from cxrflow.pipeline.caches import carried
from cxrflow.pipeline.webhook import Outcome, announce
from cxrflow.recipes.schema import Recipe
from cxrflow.steps.running import RESULT, STEPS, run_step
from cxrflow.workspace import Workspace

FORMAT = 1


def run_in_pod(workspace: Workspace, step: str, recipe: Recipe, out: Path, **inputs: Path | str) -> str:
    remote, name = open_remote(workspace), _record_name(workspace)

    def record(**fields: Any) -> None:
        if workspace.settings.pipeline_run:  # Another pipeline that uses these components has no exit task to read it.
            remote.write_record(name, remote.read_record(name, FORMAT) | fields | {"format": FORMAT})

    record(step=step)
    # Each has a default that lives in the workspace, and would be lost with the pod.
    if not workspace.settings.tracking_uri or not workspace.settings.hash_key:
        raise CxrflowError("a step in a pod needs both MLFLOW_TRACKING_URI and CXRFLOW_HASH_KEY")
    if step == "ingest":
        inputs["data_version"] = inputs.get("data_version") or published(remote)
        record(data_version=inputs["data_version"])
        share_splits(workspace, remote)
    with carried(step, recipe, workspace.cache, remote):
        summary = run_step(step, recipe, out, **inputs)
    if step == "ingest":
        share_splits(workspace, remote)
    if (out / RESULT).exists():
        record(step=None, result=read_json(out / RESULT))
    else:  # The next pod may never start.
        order = list(STEPS)
        record(step=order[order.index(step) + 1])
    return summary


def end_run(workspace: Workspace, recipe: Recipe) -> str:
    """The webhook hears of the run even if MLflow or the object store is what failed."""
    from cxrflow.registry.runs import abandon_open_runs

    run, name = workspace.settings.pipeline_run, _record_name(workspace)
    try:
        abandon_open_runs(workspace)
    except CxrflowError as error:
        progress.note(f"MLflow runs that are still open were not closed: {error}")
    try:
        remote = open_remote(workspace)
        record = remote.read_record(name, FORMAT)
    except CxrflowError as error:
        announce(workspace.settings, Outcome(recipe=recipe.name, model=recipe.model, run=run, outcome="unknown"))
        raise CxrflowError(f"the run's outcome cannot be read: {error}") from error
    outcome = Outcome.of(
        recipe, record.get("result", {}), record.get("step", "ingest"), record.get("data_version"), run
    )
    announce(workspace.settings, outcome)
    remote.delete(name)
    return outcome.text


def _record_name(workspace: Workspace) -> str:
    return f"runs/{workspace.settings.pipeline_run}.json"
