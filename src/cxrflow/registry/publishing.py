"""Making a model version from a bundle."""

import shutil
import tempfile
from collections.abc import Mapping
from importlib.metadata import version as installed
from pathlib import Path

import mlflow.pyfunc
from mlflow.exceptions import MlflowException

import cxrflow
from cxrflow.home import Home
from cxrflow.model_version import Version
from cxrflow.registry import pyfunc
from cxrflow.registry.connection import connect
from cxrflow.registry.runs import Run
from cxrflow.registry.versions import CHALLENGER, find_by_fingerprint

# What the predictor imports. cxrflow's own code travels inside the model.
REQUIREMENTS = (
    *("mlflow", "numpy", "opencv-python-headless", "openvino", "pillow", "pydantic", "pydicom", "pyjpegls"),
    *("pylibjpeg", "pylibjpeg-libjpeg", "pylibjpeg-openjpeg", "scipy"),
)


def publish(run: Run, name: str, bundle: Path, tags: Mapping[str, str], description: str) -> Version:
    """The files go first, and the version is made in one call, so none exists without its files or verdicts."""
    with tempfile.TemporaryDirectory() as scratch:
        code, model = Path(scratch) / "cxrflow", Path(scratch) / "model"
        shutil.copytree(Path(cxrflow.__file__).parent, code, ignore=shutil.ignore_patterns("__pycache__"))
        mlflow.pyfunc.save_model(
            str(model),
            loader_module=pyfunc.__name__,
            data_path=str(shutil.copytree(bundle, Path(scratch) / "bundle")),  # MLflow keeps the folder's name.
            code_paths=[str(code)],
            pip_requirements=[f"{package}=={installed(package)}" for package in REQUIREMENTS],
        )
        run.log_files(model)
    with connect(run.home) as client:
        try:
            client.create_registered_model(name)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
        source = f"{client.get_run(run.id).info.artifact_uri}/model"
        created = client.create_model_version(name, source, run.id, dict(tags), description=description)
    return Version.of(created)


def make_challenger(home: Home, version: Version) -> None:
    with connect(home) as client:
        client.set_registered_model_alias(version.name, CHALLENGER, str(version.number))


def find_complete(home: Home, name: str, fingerprint: str) -> Version | None:
    """The version that an equal run registered, if that ran to its end. Ending the run is the last thing it does."""
    if version := find_by_fingerprint(home, name, fingerprint):
        with connect(home) as client:
            return version if client.get_run(version.run_id).info.status == "FINISHED" else None
    return None
