"""`cxrflow demo`."""

import shlex
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cxrflow.cli.options import Json, terminal_for
from cxrflow.cli.pipeline import load_all, show_results
from cxrflow.errors import CxrflowError

if TYPE_CHECKING:
    from cxrflow.cli.terminal import Terminal

app = typer.Typer()


@app.command()
def demo(
    data_only: Annotated[bool, typer.Option("--data-only", help="Only generate the data, as for `dvc repro`.")] = False,
    as_json: Json = False,
) -> None:
    """Take synthetic data through the pipeline, promote the model, serve it and send it an image."""
    (recipe,) = load_all(["demo"], None, None)
    with terminal_for("demo") as terminal:
        from cxrflow.registry.versions import Reference, find

        workspace = terminal.workspace
        terminal.tell("The demo's images are synthetic phantoms. Its model knows nothing about real X-rays.")
        if data_only:
            from cxrflow.data.storage.versions import snapshot

            with workspace.home.exclusive():
                terminal.say(f"Data version {snapshot(workspace.home, [recipe])}")
            return
        if champion := find(workspace.home, Reference(recipe.model)):
            terminal.tell(f"Reusing the champion, {champion}.")
        else:
            with terminal.watching():
                result = workspace.run(recipe)
            if not as_json:
                show_results(terminal, [result])
            number = result.version or result.same_as
            assert number is not None
            workspace.promote(recipe.model, number)
            terminal.tell(f"Promoted {recipe.model}/{number} to champion.")
        image, answer = _ask_endpoint(terminal, recipe.model)
        terminal.json(answer)
        if not as_json:
            _suggest(terminal, image)


def _ask_endpoint(terminal: "Terminal", model: str) -> tuple[Path, dict[str, Any]]:
    import httpx

    from cxrflow.data.sources.phantoms import PATIENTS
    from cxrflow.imaging.phantom import phantom
    from cxrflow.inference.rise import png
    from cxrflow.processes import running
    from cxrflow.serving.launch import bentoml_home, endpoint_command, free_address, url

    image = terminal.workspace.home.state / "synthetic-opacity.png"
    image.write_bytes(png(phantom(PATIENTS, opacity=True)))
    where = free_address("127.0.0.1", 0)
    command, environment = endpoint_command(terminal.workspace.home, model, *where)
    environment.pop("CXRFLOW_API_KEYS", None)
    failure = f"the endpoint did not become ready: details are in {terminal.shown(terminal.log)}"
    terminal.tell("Starting the endpoint, and sending it a new phantom that has an opacity:")
    with running(command, environment, f"{url(*where)}/readyz", failure):
        response = httpx.post(f"{url(*where)}/predict", content=image.read_bytes(), trust_env=False, timeout=60)
    shutil.rmtree(bentoml_home(terminal.workspace.home, *where))
    if response.is_error:
        raise CxrflowError(f"the endpoint answered {response.status_code}: {response.json()['error']['message']}")
    return image, response.json()


def _suggest(terminal: "Terminal", image: Path) -> None:
    script = Path(sys.executable).with_name("cxrflow")
    found = shutil.which("cxrflow")
    on_path = found and script.exists() and script.samefile(found)
    name = "cxrflow" if on_path or not script.exists() else shlex.quote(terminal.shown(script))
    file = shlex.quote(terminal.shown(image))
    terminal.say()
    terminal.say("Next, try:", "bold")
    for command, purpose in {
        f"{name} serve demo": "then open http://127.0.0.1:3000, or in another terminal:",
        f"curl -F image=@{file} 127.0.0.1:3000/predict": "",
        f"{name} ui": "the model, its verdicts and its card",
        f"{name} data add PATH": "your own X-rays",
    }.items():
        terminal.say(f"  {command:<34}" + (f"  # {purpose}" if purpose else ""))
