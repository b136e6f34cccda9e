"""`cxrflow ui`."""

import os
import sys

import typer

from cxrflow.cli.options import Host, Port, terminal_for
from cxrflow.errors import CxrflowError

app = typer.Typer()


@app.command()
def ui(port: Port = 5000, host: Host = "127.0.0.1") -> None:
    """Start the MLflow UI, on the registered models."""
    with terminal_for("ui") as terminal:
        from cxrflow.processes import running
        from cxrflow.registry.connection import without_password
        from cxrflow.registry.ui import REGISTRY_PAGE, ui_command
        from cxrflow.serving.launch import free_address, url

        home, page = terminal.workspace.home, REGISTRY_PAGE
        if home.tracking_uri.startswith("http"):
            address = f"{without_password(home.tracking_uri).rstrip('/')}/{page}"
            terminal.say(f"This workspace uses a shared MLflow: {address}")
            return
        terminal.workspace.models()  # It brings the pages up to date, and checks bundles as the server cannot.
        where = free_address(host, port)
        address, failure = url(*where), f"MLflow stopped: details are in {terminal.shown(terminal.log)}"
        terminal.tell("Starting MLflow...")
        with running(*ui_command(home, *where), f"{address}/health", failure) as server:
            terminal.say(f"MLflow is at {address}/{page} (Ctrl-C stops it)")
            has_screen = sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys()
            if terminal.stdout.isatty() and has_screen:
                typer.launch(f"{address}/{page}")
            if server.wait():
                raise CxrflowError(failure)
