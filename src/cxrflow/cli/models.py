"""`cxrflow models`, `promote` and `rollback`."""

import json
from collections.abc import Mapping
from typing import Annotated, Any

import typer

from cxrflow.cli.options import Force, Json, terminal_for

app = typer.Typer()

HEADLINE = {"accuracy": "accuracy", "balanced_accuracy": "balanced", "roc_auc": "ROC AUC"}
Name = Annotated[str, typer.Argument(metavar="MODEL", help="The registered model's name.")]


def figures(metrics: Mapping[str, float]) -> list[str]:
    return [f"{metrics[name]:.3f}" if name in metrics else "-" for name in HEADLINE]


@app.command()
def models(name: Annotated[str | None, typer.Argument(help="Only this model.")] = None, as_json: Json = False) -> None:
    """List model versions and their verdicts."""
    with terminal_for("models") as terminal:
        from cxrflow.registry.versions import all_versions

        listed: list[dict[str, Any]] = [
            {
                "model": version.name,
                "version": version.number,
                "aliases": sorted(version.aliases),
                **{
                    key: version.tags.get(key)
                    for key in ("recipe", "gate", "gate_reason", "comparison", "comparison_reason")
                },
                "metrics": json.loads(version.tags.get("metrics", "{}")),
            }
            for version in all_versions(terminal.workspace)
            if name in (None, version.name)
        ]
        if as_json:
            terminal.json(listed)
        elif not listed:
            terminal.say("No versions yet: `cxrflow run RECIPE` registers one.")
        else:
            keys = ["model", "version", "recipe", "gate", "comparison"]
            rows = [[*map(row.get, keys), *figures(row["metrics"]), ", ".join(row["aliases"])] for row in listed]
            terminal.table([*keys, *HEADLINE.values(), "alias"], rows)


@app.command()
def promote(name: Name, version: Annotated[int, typer.Argument(min=1)], force: Force = False) -> None:
    """Make a version the champion."""
    with terminal_for("promote") as terminal:
        from cxrflow.registry import promotion

        before = promotion.promote(terminal.workspace, name, version, force)
        replaced = f", in place of {before}" if before and before.number != version else ""
        terminal.say(f"{name}/{version} is the champion{replaced}.")


@app.command()
def rollback(
    name: Name,
    to: Annotated[
        int | None, typer.Option(min=1, metavar="VERSION", help="This version, not the last on record.")
    ] = None,
    force: Force = False,
) -> None:
    """Return to the previous champion."""
    with terminal_for("rollback") as terminal:
        from cxrflow.registry import promotion

        terminal.say(f"{name}/{promotion.rollback(terminal.workspace, name, to, force)} is the champion.")
