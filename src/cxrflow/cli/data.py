"""`cxrflow data ...`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cxrflow.cli import corrections
from cxrflow.cli.options import Changes, Columns, Json, SkipTables, Sources, terminal_for
from cxrflow.errors import CxrflowError, UsageError, first_few

if TYPE_CHECKING:
    from cxrflow.cli.terminal import Terminal
    from cxrflow.data.outcomes import Addition

app = typer.Typer(help="Add, check, correct, version and share the data.", no_args_is_help=True)
app.add_typer(corrections.app)

Replace = Annotated[bool, typer.Option("--replace", help="Replace the source. The default appends to it.")]


@app.command()
def add(
    path: Annotated[str, typer.Argument(help="A folder, or an s3:// prefix.")],
    name: Annotated[str | None, typer.Option(help="The source's name. The default is the folder's.")] = None,
    replace: Replace = False,
    columns: Columns = None,
    skip_tables: SkipTables = None,
    readmit: Annotated[bool, typer.Option("--readmit", help="Take images that `data forget` has erased.")] = False,
    as_json: Json = False,
) -> None:
    """Recognise a folder's layout, copy it to data/NAME and version it."""
    with terminal_for("data-add") as terminal:
        with terminal.watching():
            added = terminal.workspace.add(path, name, replace, columns or (), skip_tables or (), readmit)
        _show_addition(terminal, added, as_json)


@app.command()
def fetch(
    name: Annotated[str, typer.Argument(help="cohen, radiography, kermany, nih or rsna.")],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Accept the licence without being asked.")] = False,
    replace: Replace = False,
    as_json: Json = False,
) -> None:
    """Download a public set from its publisher, and add it."""
    import sys

    from cxrflow.data.sources.public_sets import public_set

    chosen = public_set(name)
    print(
        f"{chosen.title}\n  from:    {chosen.page}\n  size:    {chosen.size}\n  licence: {chosen.licence}",
        file=sys.stderr,
    )
    if not yes and not (sys.stdin.isatty() and typer.confirm("Download it?", err=True)):
        raise CxrflowError("nothing was downloaded: --yes accepts the licence")
    with terminal_for("data-fetch") as terminal:
        with terminal.watching():
            added = terminal.workspace.fetch(name, replace)
        _show_addition(terminal, added, as_json)


@app.command()
def check(
    recipe: Annotated[str | None, typer.Argument(help="Without one, every source is checked.")] = None,
    source: Sources = None,
    changes: Changes = None,
    as_json: Json = False,
) -> None:
    """Ingest and validate, without training."""
    from cxrflow.cli.pipeline import load_all

    if not recipe and (source or changes):
        raise UsageError("--source and --set change a recipe: name one")
    loaded = load_all([recipe], source, changes)[0] if recipe else None
    with terminal_for("data-check") as terminal:
        try:
            with terminal.watching():
                found = terminal.workspace.check(loaded)
        except CxrflowError as error:
            if as_json:
                terminal.json({"ok": False, "sources": {}, "problems": [str(error)], "notes": [], "report": None})
            raise
        if as_json:
            terminal.json({"ok": found.ok, **vars(found), "report": str(found.report)})
        else:
            for name, held in found.sources.items():
                _show_source(terminal, name, held)
            for note in found.notes:
                terminal.say(f"note: {note}", "yellow")
            terminal.say(f"Report: {terminal.shown(found.report)}")
        if not found.ok:
            raise CxrflowError(first_few(found.problems))


@app.command("versions")
def list_versions(as_json: Json = False) -> None:
    """List the data versions that this workspace has held."""
    with terminal_for("data-versions") as terminal:
        history = terminal.workspace.versions()
        if as_json:
            terminal.json(history)
        else:
            terminal.table(["version", "time", "reason"], [list(entry.values()) for entry in history])


@app.command()
def restore(version: Annotated[str, typer.Argument(help="From `cxrflow data versions`, or an MLflow run.")]) -> None:
    """Return data/ to an earlier version. The present one stays restorable."""
    with terminal_for("data-restore") as terminal:
        _restore(terminal, version)


@app.command()
def push() -> None:
    """Send the present version to the remote (CXRFLOW_DATA_REMOTE)."""
    with terminal_for("data-push") as terminal:
        with terminal.watching():
            version, sent = terminal.workspace.push()
        terminal.say(f"Sent {sent:,} files. The remote holds version {version}.")


@app.command()
def publish(as_json: Json = False) -> None:
    """Send the present version to the remote, and make it the one that runs on a cluster pick up."""
    with terminal_for("data-publish") as terminal:
        with terminal.watching():
            version = terminal.workspace.publish()
        if as_json:
            terminal.json({"version": version})
        else:
            terminal.say(f"Published version {version}. The next run on the cluster trains on it.")


@app.command()
def pull() -> None:
    """Fetch the version that data.dvc names, and verify it by hash."""
    with terminal_for("data-pull") as terminal:
        _restore(terminal, None)


def _restore(terminal: "Terminal", version: str | None) -> None:
    with terminal.watching():
        restored = terminal.workspace.restore(version)
    terminal.say(f"data/ is at version {restored}.")


def _show_source(terminal: "Terminal", name: str, held: Mapping[str, Any]) -> None:
    kind = held["layout"] + (", external" if held["external"] else "")
    by_study = f"; {held['split_by_study']:,} images are split by study" if held["split_by_study"] else ""
    terminal.say(f"{name} ({kind}): {held['images']:,} images, {held['patients']:,} patient ids{by_study}", "bold")
    terminal.say(f"  labels:   {_counts(held['labels'])}")
    if held["stand_ins"]:
        terminal.say(f"  stand in: {_counts(held['stand_ins'])}")
    if not held["external"]:
        terminal.say(f"  teaches:  {'yes' if held['can_teach'] else 'no: it has no two classes side by side'}")
        terminal.say(f"  splits:   {_counts(held['splits'])}")
    terminal.say(f"  left out: {_counts(held['left_out'])}")


def _show_addition(terminal: "Terminal", added: "Addition", as_json: bool) -> None:
    if as_json:
        terminal.json(vars(added))
    else:
        terminal.say(f"{added.name} ({added.layout}): {added.files:,} new files; data version {added.version}")
        terminal.say(f"  labels: {_counts(added.labels)}")


def _counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in counts.items()) or "none"
