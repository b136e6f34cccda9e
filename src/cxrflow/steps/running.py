"""What the KFP components and the DVC stages share: calling one step, whole or not at all."""

import shutil
import time
from importlib import import_module
from pathlib import Path

from cxrflow import progress
from cxrflow.errors import CxrflowError, first_line
from cxrflow.files import whole_folder
from cxrflow.home import Home
from cxrflow.recipes.schema import Recipe

NEARLY_FULL = 100 * 2**20
RESULT = "result.json"  # In the output of the step at which a run ends well.
# Each step, and the steps whose outputs it takes, by the name of the argument.
STEPS: dict[str, dict[str, str]] = {
    "ingest": {},
    "validate": {"manifest": "ingest"},
    "preprocess": {"checked": "validate"},
    "train": {"checked": "validate", "pixels": "preprocess"},
    "evaluate": {"checked": "validate", "pixels": "preprocess", "model": "train"},
    "register": {"model": "train", "evaluation": "evaluate"},
}


def inputs_in(folder: Path, name: str) -> dict[str, Path]:
    """A step's inputs, where each step's output is in a subfolder of that step's name."""
    return {argument: folder / earlier for argument, earlier in STEPS[name].items()}


def run_step_in(home: Home, folder: Path, name: str, recipe: Recipe) -> str:
    return run_step(home, name, recipe, folder / name, **inputs_in(folder, name))


def run_step(home: Home, name: str, recipe: Recipe, out: Path, **inputs: Path | str) -> str:
    """Returns the step's one-line summary. Only that step's libraries are imported."""
    began = time.monotonic()
    progress.emit("start", recipe=recipe.name, step=name)
    try:
        with whole_folder(out) as scratch:
            step = getattr(import_module(f"cxrflow.steps.{name}"), name)
            summary: str = step(home, recipe, scratch, **inputs)
    except Exception as error:
        expected = isinstance(error, CxrflowError | OSError)
        message = str(error) if expected else f"{type(error).__name__}: {first_line(error)}"
        # Libraries report a full disk in words of their own, or in none.
        if (free := shutil.disk_usage(next(filter(Path.exists, out.absolute().parents))).free) < NEARLY_FULL:
            expected, message = True, f"{message} (the disk has {free // 2**20} MiB free: `cxrflow prune` frees some)"
        progress.emit("failed", recipe=recipe.name, step=name, message=message, expected=expected)
        if expected:
            raise CxrflowError(f"{name}: {message}") from error
        raise
    progress.emit("done", recipe=recipe.name, step=name, summary=summary, seconds=time.monotonic() - began)
    return summary
