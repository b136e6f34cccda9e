"""`cxrflow run`, `recipes` and `compile`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cxrflow.cli.options import Changes, Json, Recipes, Sources, terminal_for
from cxrflow.errors import CxrflowError

if TYPE_CHECKING:
    from cxrflow.api.results import RunResult
    from cxrflow.cli.terminal import Terminal
    from cxrflow.recipes.schema import Recipe

app = typer.Typer()


@app.command()
def run(recipes: Recipes, source: Sources = None, changes: Changes = None, as_json: Json = False) -> None:
    """Run the pipeline on this machine."""
    loaded = load_all(recipes, source, changes)
    with terminal_for("run") as terminal:
        with terminal.watching():
            results = terminal.workspace.run_all(loaded)
        listed = [result.as_json() for result in results]
        if as_json:
            terminal.json(listed)
        else:
            show_results(terminal, results)
        raise_failures(listed)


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
    from cxrflow.api.workspace import located_recipe, require_distinct_names

    recipes = [located_recipe(name, sources or (), changes or ()) for name in names]
    require_distinct_names(recipes)
    return recipes


def raise_failures(results: Sequence[dict[str, Any]]) -> None:
    if failures := [f"{result['recipe']}: {result['error']}" for result in results if "error" in result]:
        raise CxrflowError("; ".join(failures))


def show_results(terminal: "Terminal", results: Sequence["RunResult"]) -> None:
    if not (done := [result for result in results if not result.error]):
        return
    terminal.say()
    terminal.table(
        ["recipe", "version", "gate", "comparison", "on test data"],
        [
            [
                result.recipe,
                f"{result.model}/{result.version or result.same_as}" + ("" if result.version else " (unchanged)"),
                result.gate,
                result.comparison,
                result.headline,
            ]
            for result in done
        ],
    )
    terminal.say()
    for result in done:
        terminal.say(f"{result.recipe} {result.gate} the gate: {result.gate_reason}")
        if result.comparison != "none":
            terminal.say(f"Comparison: {result.comparison_reason}")
        terminal.say(f"Model card: {terminal.shown(str(result.report))}")
