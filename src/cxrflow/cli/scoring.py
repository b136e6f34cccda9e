"""`cxrflow predict`, `explain` and `evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cxrflow.cli.options import Columns, Json, Model, PatientIds, SkipTables, picture_path, terminal_for
from cxrflow.errors import CxrflowError, ImageError, UsageError

if TYPE_CHECKING:
    from cxrflow.api.results import Model as Loaded
    from cxrflow.cli.terminal import Terminal
    from cxrflow.evaluation.metrics import Estimate

app = typer.Typer()


@app.command()
def predict(
    model: Model,
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Files, or folders to search.")],
    as_json: Json = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV on stdout.")] = False,
) -> None:
    """Score X-rays in bulk. A file that is refused gets an error, and the others their answers."""
    if as_json and as_csv:
        raise UsageError("choose one of --json and --csv")
    with terminal_for("predict") as terminal:
        from cxrflow.imaging.folders import image_files
        from cxrflow.imaging.parallel import in_chunks

        files = image_files(paths)
        loaded = _load(terminal, model)

        def answer(path: Path) -> dict[str, Any]:
            try:
                return {"file": str(path), **loaded.predict(path)}
            except ImageError as error:
                return {"file": str(path), **error.as_json()}

        with terminal.watching():
            answers = [found for _, chunk in in_chunks(answer, files, "scoring", 64) for found in chunk]
        if as_json:
            terminal.json(answers)
        else:
            _show_answers(terminal, answers, loaded.predictor.bundle.classes, as_csv)
        if all("error" in found for found in answers):
            raise CxrflowError(f"no file could be scored: {answers[0]['file']}: {answers[0]['error']['message']}")


@app.command()
def explain(
    model: Model,
    file: Path,
    output: Annotated[
        Path | None, typer.Option(help="The PNG to write. The default is FILE's name with -saliency.")
    ] = None,
    label: Annotated[
        str | None, typer.Option("--class", help="The class to explain. The default is the answer.")
    ] = None,
    masks: Annotated[int, typer.Option(min=10, max=100_000, help="How many random masks to try.")] = 1000,
    as_json: Json = False,
) -> None:
    """Draw which parts of an X-ray speak for the answer (RISE)."""
    output = picture_path(file, output, "saliency")
    with terminal_for("explain") as terminal:
        from cxrflow.imaging.decode import read_image
        from cxrflow.imaging.parallel import in_chunks
        from cxrflow.inference import rise
        from cxrflow.recipes.labels import canonical

        loaded = _load(terminal, model)
        predictor, identity = loaded.predictor, loaded.version.identity
        try:
            image = predictor.admit(read_image(file))
        except ImageError as error:
            raise CxrflowError(f"{file}: {error}") from error
        answer = predictor.answer(image)
        label = canonical(label) if label else rise.explained_class(answer)
        if label not in predictor.bundle.classes:
            raise CxrflowError(f"{label} is not one of the classes ({', '.join(predictor.bundle.classes)})")

        def in_parallel(work: Any, items: Any) -> list[float]:
            return [score for _, chunk in in_chunks(work, items, "trying masks", 50) for score in chunk]

        with terminal.watching():
            weights = rise.saliency(predictor, image.prepared, label, masks, in_parallel)
        output.write_bytes(rise.png(rise.overlay(rise.for_display(image.full), weights, predictor.bundle.preprocess)))
        if as_json:
            terminal.json({"file": str(file), **answer, "model": identity, "explains": label, "overlay": str(output)})
        else:
            terminal.say(f"{label}: probability {answer['probabilities'][label]:.3f}. The overlay is {output}")


@app.command()
def evaluate(
    model: Model,
    path: Annotated[Path, typer.Argument(help="A folder that `data add` would take.")],
    patient_ids: PatientIds = None,
    columns: Columns = None,
    skip_tables: SkipTables = None,
    as_json: Json = False,
) -> None:
    """Score a version on a labelled folder. Images that overlap its training data are counted, and left out."""
    with terminal_for("evaluate") as terminal:
        loaded = _load(terminal, model)
        with terminal.watching():
            found = terminal.workspace.evaluate(loaded, path, patient_ids, columns or (), skip_tables or ())
        if as_json:
            terminal.json({"model": loaded.version.identity, **found.model_dump(mode="json")})
            return
        if found.overlap is None:
            terminal.say("Overlap with its training data is unknown: it was trained under another hash key.", "yellow")
        else:
            terminal.say(f"{found.overlap:,} of {found.images:,} images overlap its training data, and are left out.")
        if found.left_out:
            terminal.say("Not usable: " + ", ".join(f"{reason} {count:,}" for reason, count in found.left_out.items()))
        if found.split_by_study:
            terminal.say(f"{found.split_by_study:,} images have no patient id, and are grouped by study.", "yellow")
        if metrics := found.metrics:
            terminal.say(f"Scored {metrics.images:,} images in {metrics.groups:,} patient groups: {found.headline}.")
            overall = [[name, _figure(value)] for name, value in metrics.led_by(found.primary).items()]
            terminal.table(["metric", "value (95% interval)"], overall)
            terminal.say()
            keys = ["sensitivity", "specificity", "precision"]
            rows = [
                [name, of.images, *(_figure(of.metrics[key]) for key in keys)] for name, of in metrics.classes.items()
            ]
            terminal.table(["class", "images", *keys], rows)
            terminal.say(f"Each image's answer: {terminal.shown(str(found.predictions))}")


def _load(terminal: "Terminal", model: str) -> "Loaded":
    loaded = terminal.workspace.load(model)
    if loaded.version.gate != "passed":
        terminal.tell((f"note: {loaded.version} failed the gate", "yellow"))
    return loaded


def _show_answers(terminal: "Terminal", answers: list[dict[str, Any]], classes: tuple[str, ...], as_csv: bool) -> None:
    from cxrflow.tables import write_csv

    def row(found: dict[str, Any]) -> list[Any]:
        if "error" in found:
            return [found["file"], *[""] * (len(classes) + 3), found["error"]["message"]]
        label = found.get("label") or "|".join(found.get("labels", []))
        probabilities = [value if as_csv else f"{value:.3f}" for value in found["probabilities"].values()]
        model = f"{found['model']['name']}/{found['model']['version']}"
        return [found["file"], label, *probabilities, "yes" if found["uncertain"] else "no", model, ""]

    header = ["file", "label", *(f"p({name})" for name in classes), "uncertain", "model", "error"]
    if as_csv:
        write_csv(terminal.stdout, header, map(row, answers))
    else:
        terminal.table(header, map(row, answers))


def _figure(estimate: "Estimate | None") -> str:
    return f"{estimate.value:.3f} ({estimate.low:.2f} to {estimate.high:.2f})" if estimate else "too small to judge"
