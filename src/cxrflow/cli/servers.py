"""`cxrflow serve` and `ui`."""

import os
import sys

import typer

from cxrflow.cli.options import Host, Model, Port, terminal_for
from cxrflow.errors import CxrflowError

app = typer.Typer()


@app.command()
def serve(model: Model, port: Port = 3000, host: Host = "127.0.0.1") -> None:
    """Start the endpoint. It follows the alias without a restart."""
    with terminal_for("serve") as terminal:
        from cxrflow.registry.versions import Reference
        from cxrflow.serving.access import Access
        from cxrflow.serving.launch import endpoint_command, free_address, url

        reference = Reference.parse(model)
        Access(terminal.workspace.home.settings).check_address("127.0.0.1" if host == "localhost" else host)
        address = free_address(host, port)
        command, environment = endpoint_command(terminal.workspace.home, str(reference), *address)
        terminal.tell(f"Serving {reference} at {url(*address)} (Ctrl-C stops it)")
    os.execve(command[0], command, environment)


@app.command()
def ui(port: Port = 5000, host: Host = "127.0.0.1") -> None:
    """Start the MLflow UI, on the training runs."""
    with terminal_for("ui") as terminal:
        from cxrflow.processes import running
        from cxrflow.registry.connection import without_password
        from cxrflow.registry.ui import landing_page, ui_command
        from cxrflow.serving.launch import free_address, url

        home = terminal.workspace.home
        page = landing_page(home)
        if home.tracking_uri.startswith("http"):
            address = f"{without_password(home.tracking_uri).rstrip('/')}/{page}"
            terminal.say(f"This workspace uses a shared MLflow: {address}")
            return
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
