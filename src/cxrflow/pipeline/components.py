"""The steps and the exit task as components. KFP copies each body into the YAML, so it only calls the package."""

from collections.abc import Callable
from typing import Any

from kfp import dsl
from kfp.dsl import Artifact, Dataset, Input, Model, Output

from cxrflow.settings import Settings


def ingest(recipe: str, manifest: Output[Dataset], data_version: str = "") -> None:
    """Read a DVC version of the data into a manifest. `recipe` is JSON, as from `cxrflow recipes NAME --json`."""
    from cxrflow.pipeline.tasks import run_task

    run_task("ingest", recipe, manifest, data_version=data_version)


def validate(recipe: str, manifest: Input[Dataset], checked: Output[Dataset]) -> bool:
    """Check the manifest. Returns false if an equal run has already registered a version."""
    from cxrflow.pipeline.tasks import run_task
    from cxrflow.steps.validate import Checked

    return Checked.read(run_task("validate", recipe, checked, manifest=manifest)).done_as is None


def preprocess(recipe: str, checked: Input[Dataset], pixels: Output[Dataset]) -> None:
    """Decode and prepare each image once."""
    from cxrflow.pipeline.tasks import run_task

    run_task("preprocess", recipe, pixels, checked=checked)


def train(recipe: str, checked: Input[Dataset], pixels: Input[Dataset], model: Output[Model]) -> None:
    """Train, export and calibrate a model bundle."""
    from cxrflow.pipeline.tasks import run_task

    run_task("train", recipe, model, checked=checked, pixels=pixels)


def evaluate(
    recipe: str, checked: Input[Dataset], pixels: Input[Dataset], model: Input[Model], evaluation: Output[Artifact]
) -> None:
    """Score, audit and judge the bundle, and compare it with the champion."""
    from cxrflow.pipeline.tasks import run_task

    run_task("evaluate", recipe, evaluation, checked=checked, pixels=pixels, model=model)


def register(recipe: str, model: Input[Model], evaluation: Input[Artifact], result: Output[Artifact]) -> None:
    """Make a model version in MLflow, and the challenger if its verdicts allow."""
    from cxrflow.pipeline.tasks import run_task

    run_task("register", recipe, result, model=model, evaluation=evaluation)


def report(recipe: str) -> None:
    """End the MLflow runs that were left open, and tell the webhook how the run ended."""
    from cxrflow.pipeline.tasks import run_exit_task

    run_exit_task(recipe)


def build_components(settings: Settings) -> dict[str, Any]:
    bodies: list[Callable[..., object]] = [ingest, validate, preprocess, train, evaluate, register, report]
    return {
        body.__name__: dsl.component(
            body,
            base_image=settings.train_image if body is train and settings.has_gpus else settings.image,
            install_kfp_package=False,
            artifact_previews=False,  # They would copy table rows, patient ids included, into a side file.
        )
        for body in bodies
    }
