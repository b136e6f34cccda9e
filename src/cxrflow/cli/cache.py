"""`cxrflow prune`."""

from typing import Annotated

import typer

from cxrflow.cli.options import Json, terminal_for

app = typer.Typer()


@app.command()
def prune(
    older_than: Annotated[float, typer.Option(min=0, metavar="DAYS", help="Keep what changed more recently.")] = 0,
    as_json: Json = False,
) -> None:
    """Delete cached pixels, features, networks and checkpoints. Data and registered models stay."""
    with terminal_for("prune") as terminal:
        freed = terminal.workspace.prune(older_than)
        if as_json:
            terminal.json({"freed_bytes": freed})
        else:
            terminal.say(f"Freed {freed / 2**20:,.0f} MiB.")
