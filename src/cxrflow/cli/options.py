"""Arguments that several commands take. Nothing here may import a heavy library: `--help` loads it."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cxrflow.errors import UsageError

if TYPE_CHECKING:
    from cxrflow.cli.terminal import Terminal

Json = Annotated[bool, typer.Option("--json", help="Print only JSON on stdout.")]
Model = Annotated[str, typer.Argument(metavar="MODEL", help="name (its champion), name@alias or name/VERSION.")]
Recipes = Annotated[list[str], typer.Argument(metavar="RECIPE...", help="Built-in names or files.")]
Sources = Annotated[
    list[str] | None,
    typer.Option("--source", metavar="NAME", help="Train on this source, in place of the recipe's own."),
]
Changes = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change the recipe, as in train.epochs=15.")
]
PatientIds = Annotated[
    str | None, typer.Option(metavar="NAME", help="Whose patient ids these are, if not the training data's.")
]
Columns = Annotated[
    list[str] | None,
    typer.Option("--column", metavar="FIELD=HEADING", help="What a table's column holds, as in label=Befund."),
]
SkipTables = Annotated[list[str] | None, typer.Option("--skip-table", metavar="NAME", help="Do not read this table.")]
Force = Annotated[bool, typer.Option("--force", help="Even if it failed the gate or changes the set of classes.")]
Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on.")]


def picture_path(xray: Path, output: Path | None, suffix: str) -> Path:
    output = output or Path(f"{xray.stem}-{suffix}.png")
    if output.resolve() == xray.resolve():
        raise UsageError("--output would overwrite the X-ray")
    return output


def terminal_for(command: str) -> "AbstractContextManager[Terminal]":
    from cxrflow.cli.terminal import open_terminal

    return open_terminal(command)
