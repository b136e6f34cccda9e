"""`cxrflow new`, `crossval` and `calibrate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from cxrflow.cli.options import Changes, Json, Model, PatientIds, Sources, terminal_for
from cxrflow.cli.pipeline import load_all, show_results

if TYPE_CHECKING:
    from cxrflow.api.results import CrossValidation
    from cxrflow.cli.terminal import Terminal

app = typer.Typer()


@app.command()
def new(
    name: Annotated[str, typer.Argument(help="Of the recipe and its model.")],
    source: Annotated[list[str], typer.Option(metavar="NAME", help="A source that `data add` has added.")],
    as_json: Json = False,
) -> None:
    """Write NAME.yaml: the recommended network, on a source's own labels."""
    from cxrflow.recipes.loading import load_recipe

    with terminal_for("new") as terminal:
        with terminal.watching():
            path = terminal.workspace.new(name, source, Path.cwd())
        recipe = load_recipe(str(path))
        if as_json:
            terminal.json({"recipe": str(path), "classes": recipe.classes, "multi_label": recipe.multi_label})
        else:
            kind = "findings" if recipe.multi_label else "classes"
            terminal.say(f"Wrote {path.name}, with the {kind} {', '.join(recipe.classes)}.")
            terminal.say(f"Read its comments, then: cxrflow run {path.name}")


@app.command()
def crossval(
    recipe: Annotated[str, typer.Argument(metavar="RECIPE", help="A built-in name or a file.")],
    folds: Annotated[int | None, typer.Option(metavar="K", help="By patient group. The default is 5.")] = None,
    by: Annotated[Literal["patient", "site"], typer.Option(help="With site, each is left out in turn.")] = "patient",
    with_test: Annotated[bool, typer.Option("--with-test", help="Use the recipe's test split too.")] = False,
    source: Sources = None,
    changes: Changes = None,
    as_json: Json = False,
) -> None:
    """Cross-validate a recipe on its training and validation patients. Nothing is registered."""
    (loaded,) = load_all([recipe], source, changes)
    with terminal_for("crossval") as terminal:
        with terminal.watching():
            found = terminal.workspace.crossval(loaded, folds, by, with_test=with_test)
        if as_json:
            terminal.json(found.as_json())
        else:
            _show(terminal, found, loaded.gate.primary)


@app.command()
def calibrate(
    model: Model,
    source: Annotated[str, typer.Option(metavar="NAME", help="A labelled sample from the new hospital.")],
    patient_ids: PatientIds = None,
    changes: Changes = None,
    as_json: Json = False,
) -> None:
    """Register a new version: the same network and head, calibrated on half of a source and judged on the rest."""
    with terminal_for("calibrate") as terminal:
        with terminal.watching():
            result = terminal.workspace.calibrate(model, source, changes or (), patient_ids)
        if as_json:
            terminal.json(result.as_json())
        else:
            show_results(terminal, [result])


def _show(terminal: "Terminal", found: "CrossValidation", primary: str) -> None:
    def figure(row: dict[str, Any], name: str) -> str:
        if row[name] is None:
            return "too small to judge"
        low, high = row.get(f"{name}_low"), row.get(f"{name}_high")
        return f"{row[name]:.3f}" + ("" if low is None else f" ({low:.2f} to {high:.2f})")

    def table(key: str, plain: list[str], figures: list[str]) -> None:
        rows = [[*map(row.get, plain), *(figure(row, name) for name in figures)] for row in listed[key]]
        terminal.say()
        terminal.table([*plain, *figures], rows)

    listed, shown = found.as_json(), list(dict.fromkeys([primary, "balanced_accuracy", "roc_auc"]))
    table("folds", ["fold", "images", "groups"], [*shown, "border_roc_auc", "metadata_roc_auc"])
    terminal.say()
    terminal.say(f"Pooled over {len(found.predictions):,} images, with 95% intervals: {found.headline}.", "bold")
    table("probes", ["probe"], ["balanced_accuracy", "roc_auc"])
    table("classes", ["class"], ["sensitivity", "specificity", "roc_auc"])
    terminal.say()
    for finding in found.findings:
        terminal.say(finding)
    terminal.say(f"Each image's answer: {terminal.shown(found.folder / 'predictions.csv')}")
