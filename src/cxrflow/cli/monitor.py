"""`cxrflow monitor`."""

from typing import TYPE_CHECKING, Annotated

import typer

from cxrflow.cli.options import Columns, Json, SkipTables, terminal_for

if TYPE_CHECKING:
    from cxrflow.api.results import Monitored, Monitoring
    from cxrflow.cli.terminal import Terminal

app = typer.Typer()


@app.command()
def monitor(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="name (every version), name@alias or name/VERSION.")],
    source: Annotated[
        list[str] | None,
        typer.Option(metavar="S", help="First take labels from this source, labelled folder or table."),
    ] = None,
    columns: Columns = None,
    skip_tables: SkipTables = None,
    as_json: Json = False,
) -> None:
    """How the answers that were served have done against their labels."""
    with terminal_for("monitor") as terminal:
        with terminal.watching():
            found = terminal.workspace.monitor(model, source or (), columns or (), skip_tables or ())
        if as_json:
            terminal.json([vars(of) for of in found])
        elif found:
            _show(terminal, found)
        else:
            terminal.say(f"No answers of {model} have been recorded yet: `cxrflow serve {model}` records them.")


def _show(terminal: "Terminal", found: "Monitoring") -> None:
    header = ["version", "role", "answers", "refused", "labelled", "metric", "served", "on test data"]
    terminal.table(header, map(_row, found))
    terminal.say()
    for of in found:
        if of.comparison:
            terminal.say(f"Version {of.version}, in the shadow, is {of.comparison}: {of.comparison_reason}.")
        for fall in of.falls:
            terminal.say(f"Version {of.version} is clearly below a floor: {fall}.", "red")
    terminal.say(f"Report: {terminal.shown(found[0].report)}")


def _row(of: "Monitored") -> list[object]:
    counts = [f"{of.answers:,}", f"{of.refused:,}", f"{of.labelled:,} ({of.labelled / max(of.answers, 1):.0%})"]
    figures = ["", "too few labels to judge", ""]
    for name, value in list(of.metrics.items())[:1]:
        (low, high), promised = of.intervals[name], of.promised.get(name)
        figures = [name, f"{value:.3f} ({low:.2f} to {high:.2f})", "" if promised is None else f"{promised:.3f}"]
    return [of.version, "shadow" if of.shadow else "served", *counts, *figures]
