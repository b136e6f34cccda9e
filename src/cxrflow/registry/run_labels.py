"""Putting a version's number and verdicts on its run. MLflow's Compare shows runs, and nothing of their versions."""

from mlflow import MlflowClient
from mlflow.entities import Metric, Param
from mlflow.exceptions import MlflowException

from cxrflow.model_version import Version
from cxrflow.recipes.schema import Gate
from cxrflow.registry.connection import is_absent

_PARAMETERS = ("gate", "comparison", "compared_with", "data_version", "code_version", "recipe")


def label_run(client: MlflowClient, version: Version) -> None:
    """A name that a person has given it stays."""
    if not version.run_id:
        return
    try:
        run = client.get_run(version.run_id)
        if run.data.tags.get("model") != version.name:
            return  # Anyone may register a version that names another's run.
        known, primary = run.data.params, run.data.params.get("gate.primary", Gate().primary)
        parameters = [Param(key, version.tags[key]) for key in _PARAMETERS if key in version.tags and key not in known]
        # Compare sorts capitals first.
        figures = {
            "Gate passed": float(version.gate == "passed"),
            f"Test {primary.replace('_', ' ')}": run.data.metrics.get(f"test/{primary}"),
        }
        when = int(version.created * 1000)
        metrics = [Metric(key, value, when, 0) for key, value in figures.items() if value is not None]
        client.log_batch(version.run_id, metrics, parameters)
        if run.info.run_name == version.tags.get("recipe"):
            client.update_run(version.run_id, name=_run_name(version))
    except MlflowException as error:
        if not is_absent(error):  # A version may outlast its run.
            raise


def _run_name(version: Version) -> str:
    """Such as `covid/4 passed, better`. The UI cuts a name short, so the recipe comes last."""
    comparison, recipe = version.tags.get("comparison", "none"), version.tags["recipe"]
    name = f"{version} {version.gate}" + (f", {comparison}" if comparison != "none" else "")
    return name if recipe == version.name else f"{name} ({recipe})"
