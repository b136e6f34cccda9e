"""cxrflow turns chest X-rays into a served classifier, and says how far it can be trusted."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from cxrflow.errors import CxrflowError

if TYPE_CHECKING:
    from cxrflow.api.workspace import Workspace

__all__ = ["CxrflowError", "Workspace", "__version__"]
__version__ = "0.1.0"

# The libraries read these when they are imported, and child processes inherit them.
os.environ.update(
    BENTOML_DO_NOT_TRACK="true",
    DVC_NO_ANALYTICS="1",
    GX_ANALYTICS_ENABLED="false",
    HF_HUB_DISABLE_TELEMETRY="1",
    MLFLOW_DISABLE_TELEMETRY="true",
    MLFLOW_MODEL_CATALOG_URI="",
    NNCF_CI="1",
    OPENVINO_TELEMETRY_OPTOUT="1",
)


def __getattr__(name: str) -> object:
    """`Workspace` is imported when it is asked for, so that `--help` and the endpoint load none of it."""
    if name != "Workspace":
        raise AttributeError(f"module {__name__} has no attribute {name}")
    return import_module("cxrflow.api.workspace").Workspace
