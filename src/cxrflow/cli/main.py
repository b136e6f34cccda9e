"""The `cxrflow` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import sys
from typing import Annotated

import typer

from cxrflow import __version__
from cxrflow.cli import cache, cluster, data, demo, models, monitor, pipeline, scoring, servers, stages, studies, ui
from cxrflow.errors import CxrflowError, UsageError
from cxrflow.telemetry import opt_out

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for commands in demo, pipeline, studies, cluster, models, monitor, scoring, stages, servers, ui, cache:
    app.add_typer(commands.app)
app.add_typer(data.app, name="data")


def _show_version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Turn chest X-rays into a served classifier, and learn how far it can be trusted. For research only."""


def main() -> None:
    opt_out()
    try:
        app(prog_name="cxrflow")
    except (CxrflowError, OSError) as error:
        from cxrflow.cli.terminal import printable

        print(f"error: {printable(error)}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)
