"""What the body of each KFP component calls."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cxrflow.api.workspace import Workspace
from cxrflow.errors import CxrflowError
from cxrflow.processes import end_with_owner
from cxrflow.recipes.schema import Recipe


def run_task(step: str, recipe_json: str, output: Any, **inputs: Any) -> Path:
    """`output`, and each input that is not a string, is a KFP artifact."""
    recipe, out = Recipe.model_validate_json(recipe_json), Path(output.path)
    end_with_owner()
    with _as_one_line():
        print(Workspace(in_process=True).step(step, recipe, out, **_paths(inputs)))
    return out


def run_plan(job: str, recipe_json: str, shards: int, at_once: int, **inputs: Any) -> list[str]:
    from cxrflow.pipeline.shards import plan_in_pod

    with _as_one_line():
        home, recipe = Workspace(in_process=True).home, Recipe.model_validate_json(recipe_json)
        return plan_in_pod(home, job, recipe, int(shards), int(at_once), **_paths(inputs))


def run_shard(job: str, recipe_json: str, shard: str, **inputs: Any) -> None:
    from cxrflow.pipeline.shards import work_in_pod

    with _as_one_line():
        home, recipe = Workspace(in_process=True).home, Recipe.model_validate_json(recipe_json)
        print(work_in_pod(home, job, recipe, shard, **_paths(inputs)))


def run_exit_task(recipe_json: str) -> None:
    from cxrflow.pipeline.pods import end_run

    with _as_one_line():
        print(end_run(Workspace(in_process=True).home, Recipe.model_validate_json(recipe_json)))


def run_monitor(model: str, sources: list[str]) -> None:
    with _as_one_line():
        workspace = Workspace(in_process=True)
        if not (workspace.home.settings.answers_remote and workspace.home.settings.tracking_uri):
            raise CxrflowError("monitoring in a pod needs both CXRFLOW_ANSWERS_REMOTE and MLFLOW_TRACKING_URI")
        print(workspace.monitor(model, sources))


def _paths(inputs: dict[str, Any]) -> dict[str, Any]:
    return {name: value if isinstance(value, str) else Path(value.path) for name, value in inputs.items()}


@contextmanager
def _as_one_line() -> Iterator[None]:
    try:
        yield
    except CxrflowError as error:
        raise SystemExit(f"error: {error}") from None
