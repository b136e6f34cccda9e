"""`cxrflow data ...`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated

import typer

from cxrflow.cli.options import Changes, Json, Sources, terminal_for
from cxrflow.errors import CxrflowError, UsageError

if TYPE_CHECKING:
    from cxrflow.cli.terminal import Terminal
    from cxrflow.data.adding import Addition

app = typer.Typer(help="Add, check, version and share the data.", no_args_is_help=True)

Replace = Annotated[bool, typer.Option("--replace", help="Replace the source. The default appends to it.")]


@app.command()
def add(
    path: Annotated[str, typer.Argument(help="A folder, or an s3:// prefix.")],
    name: Annotated[str | None, typer.Option(help="The source's name. The default is the folder's.")] = None,
    replace: Replace = False,
    as_json: Json = False,
) -> None:
    """Recognise a folder's layout, copy it to data/NAME and version it."""
    with terminal_for("data-add") as terminal:
        from cxrflow.data.adding import add_source

        with terminal.workspace.exclusive(), terminal.watching():
            added = add_source(terminal.workspace, path, name, replace)
        _show_addition(terminal, added, as_json)


@app.command()
def fetch(
    name: Annotated[str, typer.Argument(help="cohen, radiography, kermany or nih.")],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Accept the licence without being asked.")] = False,
    replace: Replace = False,
    as_json: Json = False,
) -> None:
    """Download a public set from its publisher, and add it."""
    import sys

    from cxrflow.data.public_sets import public_set

    chosen = public_set(name)
    print(
        f"{chosen.title}\n  from:    {chosen.page}\n  size:    {chosen.size}\n  licence: {chosen.licence}",
        file=sys.stderr,
    )
    if not yes and not (sys.stdin.isatty() and typer.confirm("Download it?", err=True)):
        raise CxrflowError("nothing was downloaded: --yes accepts the licence")
    with terminal_for("data-fetch") as terminal:
        from cxrflow.data.fetching import fetch_source

        with terminal.workspace.exclusive(), terminal.watching():
            added = fetch_source(terminal.workspace, name, replace)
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
        from cxrflow.steps.checking import check_data

        try:
            with terminal.workspace.exclusive(), terminal.watching():
                manifest, validation, report = check_data(terminal.workspace, loaded)
        except CxrflowError as error:
            if as_json:
                terminal.json({"ok": False, "sources": {}, "problems": [str(error)], "notes": [], "report": None})
            raise
        sources = manifest.summary()
        if as_json:
            found = {"problems": validation.problems, "notes": validation.notes, "report": str(report)}
            terminal.json({"ok": not validation.problems, "sources": sources, **found})
        else:
            for name, held in sources.items():
                kind = held["layout"] + (", external" if held["external"] else "")
                terminal.say(f"{name} ({kind}): {held['images']:,} images, {held['patients']:,} patient ids", "bold")
                terminal.say(f"  labels:   {_counts(held['labels'])}")
                terminal.say(f"  left out: {_counts(held['left_out'])}")
            for note in validation.notes:
                terminal.say(f"note: {note}", "yellow")
            terminal.say(f"Report: {terminal.shown(report)}")
        if validation.problems:
            raise CxrflowError(validation.summary())


@app.command("versions")
def list_versions(as_json: Json = False) -> None:
    """List the data versions that this workspace has held."""
    with terminal_for("data-versions") as terminal:
        from cxrflow.data import versions

        history = versions.history(terminal.workspace)
        if as_json:
            terminal.json(history)
        else:
            terminal.table(["version", "time", "reason"], [list(entry.values()) for entry in history])


@app.command()
def restore(version: Annotated[str, typer.Argument(help="From `cxrflow data versions`, or an MLflow run.")]) -> None:
    """Return data/ to an earlier version. The present one stays restorable."""
    with terminal_for("data-restore") as terminal:
        from cxrflow.data import versions

        with terminal.workspace.exclusive():
            terminal.say(f"data/ is at version {versions.restore(terminal.workspace, version)}.")


@app.command()
def push() -> None:
    """Send the present version to the remote (CXRFLOW_DATA_REMOTE)."""
    with terminal_for("data-push") as terminal:
        from cxrflow.data import versions
        from cxrflow.data.adding import version_for

        with terminal.workspace.exclusive():
            version = versions.required(version_for(terminal.workspace))
            terminal.say(f"Sent {versions.push(terminal.workspace):,} files. The remote holds version {version}.")


@app.command()
def publish(as_json: Json = False) -> None:
    """Send the present version to the remote, and make it the one that runs on a cluster pick up."""
    with terminal_for("data-publish") as terminal:
        from cxrflow.data import publishing

        with terminal.workspace.exclusive():
            version = publishing.publish(terminal.workspace)
        if as_json:
            terminal.json({"version": version})
        else:
            terminal.say(f"Published version {version}. The next run on the cluster trains on it.")


@app.command()
def pull() -> None:
    """Fetch the version that data.dvc names, and verify it by hash."""
    with terminal_for("data-pull") as terminal:
        from cxrflow.data import versions

        with terminal.workspace.exclusive():
            if not (pinned := versions.current(terminal.workspace)):
                raise CxrflowError("there is no data.dvc here: `cxrflow data restore VERSION` fetches by version")
            terminal.say(f"data/ is at version {versions.restore(terminal.workspace, pinned)}.")


def _show_addition(terminal: "Terminal", added: "Addition", as_json: bool) -> None:
    if as_json:
        terminal.json(vars(added))
    else:
        terminal.say(f"{added.name} ({added.layout}): {added.files:,} new files; data version {added.version}")


def _counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in counts.items()) or "none"
