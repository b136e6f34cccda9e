"""Running recipes on this machine, and gathering what their steps report."""

from collections.abc import Sequence
from pathlib import Path

from cxrflow import progress
from cxrflow.api.results import RunResult
from cxrflow.data.storage import versions
from cxrflow.errors import CxrflowError
from cxrflow.home import Home
from cxrflow.pipeline.local import run_locally
from cxrflow.pipeline.webhook import Outcome, announce
from cxrflow.progress import Event
from cxrflow.recipes.schema import Recipe


def run_recipes(home: Home, recipes: Sequence[Recipe]) -> list[RunResult]:
    events: list[Event] = []
    log = home.new_log("steps")
    try:
        with home.exclusive(), progress.listening(events.append, home.logs), log.open("a", buffering=1) as output:
            data_version = versions.snapshot(home, recipes)
            run_locally(home, recipes, data_version or "", output)
    finally:
        _close_open_runs(home, events)
    results = [_result(recipe, events, log) for recipe in recipes]
    for recipe, result in zip(recipes, results, strict=True):
        step = (result.error or "").partition(":")[0]
        try:
            announce(home.settings, Outcome.of(recipe, result.as_json(), step, data_version, None))
        except CxrflowError as error:  # The caller has the results, so nothing is lost.
            progress.note(str(error))
    return results


def _close_open_runs(home: Home, events: Sequence[Event]) -> None:
    """A step that was killed could not end its MLflow run."""
    kinds = [event["kind"] for event in events]
    if kinds.count("start") > kinds.count("done"):
        from cxrflow.registry.runs import Run

        for event in events:
            if event["kind"] == "run":
                Run(home, event["id"]).abandon()


def _result(recipe: Recipe, events: Sequence[Event], log: Path) -> RunResult:
    for event in events:
        if event["kind"] == "result" and event["result"]["recipe"] == recipe.name:
            return RunResult(**event["result"])
    last = next((event for event in reversed(events) if event.get("recipe") == recipe.name), {})
    message = last["message"] if last.get("kind") == "failed" else "the step was killed, or did not start"
    if not last.get("expected"):
        message += f" (details in {log})"
    return RunResult(recipe.name, recipe.model, error=f"{last.get('step', 'pipeline')}: {message}")
