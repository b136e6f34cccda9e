"""`cxrflow run`, `recipes` and `compile`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cxrflow.cli.options import Changes, Json, Recipes, Sources, terminal_for
from cxrflow.errors import CxrflowError, UsageError

if TYPE_CHECKING:
    from cxrflow.cli.terminal import Terminal
    from cxrflow.recipes.schema import Recipe

app = typer.Typer()


@app.command()
def run(recipes: Recipes, source: Sources = None, changes: Changes = None, as_json: Json = False) -> None:
    """Run the pipeline on this machine."""
    loaded = load_all(recipes, source, changes)
    with terminal_for("run") as terminal:
        results = run_recipes(terminal, loaded)
        if as_json:
            terminal.json(results)
        else:
            show_results(terminal, results)
        raise_failures(results)


@app.command("recipes")
def list_recipes(
    name: Annotated[str | None, typer.Argument(help="Print this one.")] = None, as_json: Json = False
) -> None:
    """List the built-in recipes, or print one to start from."""
    import json

    from cxrflow.recipes.loading import builtin_names, load_recipe, locate

    if name:
        print(load_recipe(name).model_dump_json(indent=2) if as_json else locate(name).read_text("utf-8").rstrip())
        return
    loaded = [load_recipe(name) for name in builtin_names()]
    if as_json:
        print(json.dumps([recipe.model_dump(include={"name", "model", "classes", "description"}) for recipe in loaded]))
        return
    for recipe in loaded:
        print(f"{recipe.name:<{max(map(len, builtin_names()))}}  {recipe.description}")


@app.command("compile")
def compile_pipeline(
    output: Annotated[Path, typer.Option(help="The folder to write pipelines/ and components/ in.")] = Path(),
) -> None:
    """Compile the pipeline and its components for a Kubeflow cluster."""
    from cxrflow.pipeline.graph import compile_all
    from cxrflow.settings import load_settings

    print(*compile_all(load_settings(), output), sep="\n")


def load_all(names: Sequence[str], sources: list[str] | None, changes: list[str] | None) -> list["Recipe"]:
    from cxrflow.recipes.loading import load_recipe
    from cxrflow.training.networks import check_network

    recipes = [load_recipe(name, sources or (), changes or ()) for name in names]
    for at, recipe in enumerate(recipes):
        check_network(recipe)
        if any(other.name == recipe.name for other in recipes[:at]):
            raise UsageError(f"two of the recipes are named {recipe.name}: give each a name of its own")
    return recipes


def run_recipes(terminal: "Terminal", recipes: Sequence["Recipe"]) -> list[dict[str, Any]]:
    """A result for each recipe. That of a recipe which could not be run has an `error`."""
    from cxrflow.data.adding import version_for
    from cxrflow.pipeline.local import run_locally
    from cxrflow.pipeline.webhook import Outcome, announce

    workspace = terminal.workspace
    try:
        with workspace.exclusive(), terminal.watching():
            data_version = version_for(workspace, recipes)
            run_locally(workspace, recipes, data_version or "")
    finally:
        _close_open_runs(terminal)
    results = [_result(terminal, recipe) for recipe in recipes]
    for recipe, result in zip(recipes, results, strict=True):
        step = result.get("error", "").partition(":")[0]
        try:
            announce(workspace.settings, Outcome.of(recipe, result, step, data_version, None))
        except CxrflowError as error:  # The results are in front of the user, so nothing is lost.
            terminal.tell((f"note: {error}", "yellow"))
    return results


def _close_open_runs(terminal: "Terminal") -> None:
    """A step that was killed could not end its MLflow run."""
    kinds = [event["kind"] for event in terminal.events]
    if kinds.count("start") > kinds.count("done"):
        from cxrflow.registry.runs import Run

        for event in terminal.events:
            if event["kind"] == "run":
                Run(terminal.workspace, event["id"]).abandon()


def _result(terminal: "Terminal", recipe: "Recipe") -> dict[str, Any]:
    for event in terminal.events:
        if event["kind"] == "result" and event["result"]["recipe"] == recipe.name:
            return dict(event["result"])
    last: dict[str, Any] = next(
        (event for event in reversed(terminal.events) if event.get("recipe") == recipe.name), {}
    )
    message = last["message"] if last.get("kind") == "failed" else "the step was killed, or did not start"
    if not last.get("expected"):
        message += f" (details in {terminal.shown(terminal.log)})"
    empty = dict.fromkeys(("version", "gate", "comparison", "metrics", "report"))
    return {
        "recipe": recipe.name,
        "model": recipe.model,
        **empty,
        "error": f"{last.get('step', 'pipeline')}: {message}",
    }


def raise_failures(results: Sequence[dict[str, Any]]) -> None:
    if failures := [f"{result['recipe']}: {result['error']}" for result in results if "error" in result]:
        raise CxrflowError("; ".join(failures))


def show_results(terminal: "Terminal", results: Sequence[dict[str, Any]]) -> None:
    from cxrflow.cli.models import HEADLINE, figures

    if not (done := [result for result in results if "error" not in result]):
        return
    terminal.say()
    terminal.table(
        ["recipe", "version", "gate", "comparison", *HEADLINE.values()],
        [
            [
                result["recipe"],
                f"{result['model']}/{result['version'] or result['same_as']}"
                + ("" if result["version"] else " (unchanged)"),
                result["gate"],
                result["comparison"],
                *figures(result["metrics"]),
            ]
            for result in done
        ],
    )
    terminal.say()
    for result in done:
        if result["gate"] == "failed":
            terminal.say(f"{result['recipe']} failed the gate: {result['gate_reason']}")
        if result["comparison"] != "none":
            terminal.say(f"Comparison: {result['comparison_reason']}")
        terminal.say(f"Model card: {terminal.shown(result['report'])}")
