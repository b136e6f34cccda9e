"""Each task as a component. KFP copies each body into the YAML, so it only calls the package."""

from collections.abc import Callable
from typing import Any

from kfp import dsl
from kfp.dsl import Artifact, Dataset, Input, Model, Output

from cxrflow.pipeline.placement import image_of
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


def plan_scan(recipe: str, shards: int, at_once: int, data_version: str) -> list[str]:
    """Share out the files that have not been decoded."""
    from cxrflow.pipeline.tasks import run_plan

    return run_plan("scan", recipe, shards, at_once, data_version=data_version)


def scan(recipe: str, shard: str) -> None:
    """Fetch, decode and prepare a shard's files."""
    from cxrflow.pipeline.tasks import run_shard

    run_shard("scan", recipe, shard)


def plan_search(recipe: str, shards: int, at_once: int, data_version: str) -> list[str]:
    """Share out the images whose copies have not been looked for."""
    from cxrflow.pipeline.tasks import run_plan

    return run_plan("search", recipe, shards, at_once, data_version=data_version)


def search(recipe: str, shard: str) -> None:
    """Look for copies of a shard's images."""
    from cxrflow.pipeline.tasks import run_shard

    run_shard("search", recipe, shard)


def plan_embed(recipe: str, shards: int, at_once: int, checked: Input[Dataset]) -> list[str]:
    """Share out the images that a frozen network has not embedded."""
    from cxrflow.pipeline.tasks import run_plan

    return run_plan("embed", recipe, shards, at_once, checked=checked)


def embed(recipe: str, shard: str) -> None:
    """Embed a shard's training and validation images."""
    from cxrflow.pipeline.tasks import run_shard

    run_shard("embed", recipe, shard)


def plan_score(recipe: str, shards: int, at_once: int, checked: Input[Dataset], model: Input[Model]) -> list[str]:
    """Share out the held-out images that the bundle's network has not seen."""
    from cxrflow.pipeline.tasks import run_plan

    return run_plan("score", recipe, shards, at_once, checked=checked, model=model)


def score(recipe: str, shard: str, model: Input[Model]) -> None:
    """Put a shard's held-out images through the bundle's network."""
    from cxrflow.pipeline.tasks import run_shard

    run_shard("score", recipe, shard, model=model)


def report(recipe: str) -> None:
    """End the MLflow runs that were left open, and tell the webhook how the run ended."""
    from cxrflow.pipeline.tasks import run_exit_task

    run_exit_task(recipe)


def build_components(settings: Settings) -> dict[str, Any]:
    bodies: list[Callable[..., object]] = [ingest, validate, preprocess, train, evaluate, register, report]
    bodies += [plan_scan, scan, plan_search, search, plan_embed, embed, plan_score, score]
    return {
        body.__name__: dsl.component(
            body,
            base_image=image_of(body.__name__, settings),
            install_kfp_package=False,
            artifact_previews=False,  # They would copy table rows, patient ids included, into a side file.
        )
        for body in bodies
    }
