"""The one pipeline. `cxrflow run` executes it; `compile`, `submit` and `schedule` compile it.

A run takes one recipe. In a loop over several, KFP's back end would let one failure stop the rest.
"""

import re
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from kfp import compiler, dsl

from cxrflow.pipeline.components import build_components
from cxrflow.pipeline.placement import at_once, place, within_deadline
from cxrflow.recipes.schema import Recipe
from cxrflow.settings import Settings
from cxrflow.steps.running import STEPS


def build_pipeline(settings: Settings, on_cluster: bool = True) -> Any:
    """On one machine there are no shards, nothing is retried, and the command itself does the exit task's work."""
    components = build_components(settings)

    def cxrflow(recipe: str, data_version: str = "", shards: int = 0) -> None:
        """From chest X-rays to a registered, judged model version.

        Args:
            recipe: JSON, as from `cxrflow recipes NAME --json`.
            data_version: A version in the data remote. The default is the one that was published last.
            shards: How many pods share each job. The default goes by the number of new images.
        """

        def task(name: str, *after: Any, **inputs: Any) -> Any:
            # KFP's cache key covers neither the package's code nor the registry's state.
            created = components[name](recipe=recipe, **inputs).set_caching_options(False).after(*after)
            if on_cluster:
                place(created, name, settings)
            return created

        def spread(job: str, *after: Any, **inputs: Any) -> list[Any]:
            """Returns what the next task has to wait for. The back end takes a loop over nothing as done."""
            if not on_cluster:
                return []
            limit = at_once(job, settings)
            plan = task(f"plan_{job}", *after, shards=shards, at_once=limit, **inputs)
            with dsl.ParallelFor(plan.output, name=f"{job}-shards", parallelism=limit) as shard:
                taken = components[job].component_spec.inputs
                return [task(job, shard=shard, **{name: inputs[name] for name in inputs if name in taken})]

        with dsl.ExitHandler(task("report"), name="steps") if on_cluster else nullcontext():
            searched = spread("search", *spread("scan", data_version=data_version), data_version=data_version)
            validate = task("validate", manifest=task("ingest", *searched, data_version=data_version).output)
            checked = validate.outputs["checked"]
            with dsl.If(validate.outputs["Output"] == True, name="something-changed"):  # noqa: E712
                pixels = (preprocess := task("preprocess", checked=checked)).output
                model = task(
                    "train", *spread("embed", preprocess, checked=checked), checked=checked, pixels=pixels
                ).output
                scored = spread("score", checked=checked, model=model)
                evaluation = task("evaluate", *scored, checked=checked, pixels=pixels, model=model).output
                task("register", model=model, evaluation=evaluation)

    return dsl.pipeline(cxrflow, pipeline_config=within_deadline(settings) if on_cluster else None)


def arguments(recipe: Recipe, data_version: str) -> dict[str, str]:
    """KFP, Argo and Kubernetes fill in `{{...}}`, `[[...]]` and `$(...)`, so a recipe's text has those escaped."""
    escapes = {ord(char): f"\\u{ord(char):04x}" for char in "{[$"}
    text = re.sub(r'"(?:[^"\\]|\\.)*"', lambda string: string[0].translate(escapes), recipe.model_dump_json())
    return {"recipe": text, "data_version": data_version}


def compile_to(definition: Any, path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    compiler.Compiler().compile(definition, str(path))
    return path


def compile_all(settings: Settings, root: Path) -> list[Path]:
    components = build_components(settings)
    return [
        compile_to(build_pipeline(settings), root / "pipelines" / "cxrflow.yaml"),
        *(compile_to(components[step], root / "components" / step / "component.yaml") for step in STEPS),
    ]
