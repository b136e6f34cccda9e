"""`cxrflow serve`."""

import os
from typing import Annotated

import typer

from cxrflow.cli.options import Host, Model, Port, terminal_for

app = typer.Typer()


@app.command()
def serve(
    model: Model,
    port: Port = 3000,
    host: Host = "127.0.0.1",
    shadow: Annotated[bool, typer.Option("--shadow", help="Also score with the challenger, and record that.")] = False,
) -> None:
    """Start the endpoint. It follows the alias without a restart."""
    with terminal_for("serve") as terminal:
        from cxrflow.monitoring.record import place_of
        from cxrflow.registry.versions import Reference
        from cxrflow.serving.access import Access
        from cxrflow.serving.launch import endpoint_command, free_address, url

        reference = Reference.parse(model)
        Access(terminal.workspace.home.settings).check_address("127.0.0.1" if host == "localhost" else host)
        place_of(terminal.workspace.home)
        address = free_address(host, port)
        command, environment = endpoint_command(terminal.workspace.home, str(reference), *address)
        terminal.tell(f"Serving {reference} at {url(*address)} (Ctrl-C stops it)")
    os.execve(command[0], command, environment | ({"CXRFLOW_SHADOW": "true"} if shadow else {}))
