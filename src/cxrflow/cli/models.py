"""`cxrflow models`, `promote` and `rollback`."""

from typing import Annotated, Any

import typer

from cxrflow.cli.options import Force, Json, terminal_for

app = typer.Typer()

Name = Annotated[str, typer.Argument(metavar="MODEL", help="The registered model's name.")]


@app.command()
def models(name: Annotated[str | None, typer.Argument(help="Only this model.")] = None, as_json: Json = False) -> None:
    """List model versions, their verdicts, and which is served."""
    with terminal_for("models") as terminal:
        listed: list[dict[str, Any]] = [
            {
                "model": version.name,
                "version": version.number,
                "aliases": sorted(version.aliases),
                "status": version.status,
                "status_reason": version.status_reason,
                **{
                    key: version.tags.get(key)
                    for key in ("recipe", "gate", "gate_reason", "comparison", "comparison_reason")
                },
                "metrics": version.metrics,
                "headline": version.headline,
                "data_version": version.tags.get("data_version"),
            }
            for version in terminal.workspace.models(name)
        ]
        if as_json:
            terminal.json(listed)
        elif not listed:
            terminal.say("No versions yet: `cxrflow run RECIPE` registers one.")
        else:
            keys = ["model", "version", "recipe", "gate", "comparison"]
            rows = [
                [*map(row.get, keys), ", ".join(row["aliases"]), row["status"] or "", row["headline"]] for row in listed
            ]
            terminal.table([*keys, "alias", "status", "on test data"], rows)
            terminal.say()
            for model in dict.fromkeys(row["model"] for row in listed):
                said = [row for row in listed if row["model"] == model and row["status"]]
                for row in said:
                    terminal.say(f"{model}/{row['version']} is {row['status']}. {row['status_reason']}")
                if not said:
                    terminal.say(f"{model} has no champion: `cxrflow promote {model} VERSION` sets one.")


@app.command()
def promote(name: Name, version: Annotated[int, typer.Argument(min=1)], force: Force = False) -> None:
    """Make a version the champion."""
    with terminal_for("promote") as terminal:
        with terminal.watching():  # A note says if endpoints will refuse it.
            before = terminal.workspace.promote(name, version, force)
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
        with terminal.watching():
            number = terminal.workspace.rollback(name, to, force)
        terminal.say(f"{name}/{number} is the champion.")
