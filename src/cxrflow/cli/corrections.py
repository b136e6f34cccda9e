"""`cxrflow data relabel`, `rm` and `forget`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cxrflow.cli.options import Columns, Json, terminal_for
from cxrflow.errors import CxrflowError

if TYPE_CHECKING:
    from cxrflow.cli.terminal import Terminal
    from cxrflow.data.outcomes import Forgetting

app = typer.Typer()

Source = Annotated[str, typer.Argument(metavar="SOURCE", help="A source's name.")]


@app.command()
def relabel(
    source: Source,
    table: Annotated[Path, typer.Argument(help="Of file, accession or study uid, and the right label.")],
    columns: Columns = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would change.")] = False,
    as_json: Json = False,
) -> None:
    """Correct labels, in a new data version."""
    with terminal_for("data-relabel") as terminal:
        with terminal.watching():
            done = terminal.workspace.relabel(source, table, columns or (), dry_run)
        if as_json:
            terminal.json(vars(done))
            return
        if done.changes:
            terminal.table(["file", "before", "after"], [list(change.values()) for change in done.changes])
        if done.new_labels:
            terminal.say(f"New to {source}: {', '.join(done.new_labels)}", "yellow")
        outcome = "would change" if dry_run else "changed"
        terminal.say(f"{len(done.changes):,} {outcome}, {done.unchanged:,} as they were; data version {done.version}")


@app.command("rm")
def remove(source: Source, as_json: Json = False) -> None:
    """Remove a source from the present version. Earlier versions stay restorable."""
    with terminal_for("data-rm") as terminal:
        with terminal.watching():
            version, files = terminal.workspace.remove(source)
        if as_json:
            terminal.json({"name": source, "files": files, "version": version})
        else:
            terminal.say(f"Removed {source} ({files:,} files); data version {version}. Earlier versions still have it.")


@app.command()
def forget(
    patient: Annotated[str, typer.Option(metavar="ID", help="As in the label table or the DICOM tags.")],
    source: Annotated[str | None, typer.Option(metavar="NAME", help="Whose id it is, if several have it.")] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Erase. Without this, it only lists.")] = False,
    as_json: Json = False,
) -> None:
    """Erase a patient from every version, the caches, reports, records, logs and the remote. It cannot be undone."""
    with terminal_for("data-forget") as terminal:
        with terminal.watching():
            done = terminal.workspace.forget(patient, source, yes)
        if as_json:
            terminal.json(vars(done))
        else:
            _show(terminal, done)
        if yes and not done.finished:
            raise CxrflowError("the remote was not reached: run the command again when it can be")


def _show(terminal: "Terminal", done: "Forgetting") -> None:
    parts = {
        f"Files, in {len(done.versions):,} data versions": done.files,
        "Rows": [f"{name}: {count:,}" for name, count in done.rows.items()],
        "Some of the images, or copies of them, are also filed under": done.other_patients,
        "Model versions that learned from the patient, and stay until you delete them": done.models,
        "Not reached": done.not_reached,
    }
    for title, lines in parts.items():
        if lines:
            terminal.say(f"{title}:", "bold")
        for line in lines:
            terminal.say(f"  {line}")
    terminal.say(f"Patient {done.patient} is erased here." if done.erased else "Nothing was erased: --yes does that.")
