"""What the body of each KFP component calls."""

from pathlib import Path
from typing import Any

from cxrflow.errors import CxrflowError
from cxrflow.recipes.schema import Recipe
from cxrflow.steps.running import run_step


def run_task(step: str, recipe_json: str, output: Any, **inputs: Any) -> Path:
    """`output`, and each input that is not a string, is a KFP artifact."""
    recipe, out = Recipe.model_validate_json(recipe_json), Path(output.path)
    arguments = {name: value if isinstance(value, str) else Path(value.path) for name, value in inputs.items()}
    try:
        print(run_step(step, recipe, out, **arguments))
    except CxrflowError as error:
        raise SystemExit(f"error: {error}") from None
    return out
