"""The stages of `dvc.yaml`: `python -m cxrflow.pipeline.stages STEP RECIPE`."""

import sys
from pathlib import Path

from cxrflow.api.workspace import Workspace, located_recipe
from cxrflow.errors import CxrflowError
from cxrflow.files import read_json, whole_folder, write_json
from cxrflow.steps.running import RESULT, inputs_in

OUTPUTS = Path("outputs")


def run_stage(step: str, recipe: str) -> str:
    # Validate leaves a result when an equal run has registered a version. DVC has no way to skip stages.
    done = OUTPUTS / "validate" / RESULT
    if step not in ("ingest", "validate") and done.exists():
        with whole_folder(OUTPUTS / step) as scratch:
            write_json(scratch / RESULT, read_json(done))
        summary = "nothing has changed"
    else:
        with (workspace := Workspace(in_process=True)).home.exclusive():
            summary = workspace.step(step, located_recipe(recipe), OUTPUTS / step, **inputs_in(OUTPUTS, step))
    if step == "register":
        write_json(OUTPUTS / "metrics.json", read_json(OUTPUTS / step / RESULT)["metrics"])
    return summary


if __name__ == "__main__":
    try:
        print(run_stage(*sys.argv[1:]))
    except CxrflowError as error:
        sys.exit(f"error: {error}")
