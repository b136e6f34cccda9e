"""The one pipeline. `cxrflow run` executes it and `cxrflow compile` compiles it."""

from pathlib import Path
from typing import Any

from kfp import compiler, dsl, kubernetes

from cxrflow.pipeline.components import build_components
from cxrflow.settings import Settings


def build_pipeline(settings: Settings, at_once: int = 0) -> Any:
    """`at_once` limits how many recipes run side by side. 0 is no limit."""
    step = build_components(settings)

    def cxrflow(recipes: list[str], data_version: str = "") -> None:
        """From chest X-rays to a registered, judged model version, for each recipe."""
        with dsl.ParallelFor(recipes, parallelism=at_once, name="each-recipe") as recipe:

            def task(name: str, **inputs: Any) -> Any:
                # KFP's cache key covers neither the package's code nor the registry's state.
                return step[name](recipe=recipe, **inputs).set_caching_options(False)

            validate = task("validate", manifest=task("ingest", data_version=data_version).output)
            checked = validate.outputs["checked"]
            with dsl.If(validate.outputs["Output"] == True, name="something-changed"):  # noqa: E712
                pixels = task("preprocess", checked=checked).output
                train = task("train", checked=checked, pixels=pixels)
                _place_on_gpu_pool(train, settings)
                evaluation = task("evaluate", checked=checked, pixels=pixels, model=train.output).output
                task("register", model=train.output, evaluation=evaluation)

    return dsl.pipeline(cxrflow)


def _place_on_gpu_pool(task: Any, settings: Settings) -> None:
    task.set_accelerator_type("nvidia.com/gpu").set_accelerator_limit(1)
    kubernetes.add_node_selector(task, "cxrflow/pool", settings.gpu_pool)
    kubernetes.add_toleration(task, key="nvidia.com/gpu", operator="Exists", effect="NoSchedule")


def compile_all(settings: Settings, root: Path) -> list[Path]:
    targets = {root / "pipelines" / "cxrflow.yaml": build_pipeline(settings)} | {
        root / "components" / name / "component.yaml": component
        for name, component in build_components(settings).items()
    }
    for path, definition in targets.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        compiler.Compiler().compile(definition, str(path))
    return list(targets)
