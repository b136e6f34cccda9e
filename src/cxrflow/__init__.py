"""cxrflow turns chest X-rays into a served classifier, and says how far it can be trusted."""

from importlib import import_module
from typing import TYPE_CHECKING

from cxrflow.errors import CxrflowError

if TYPE_CHECKING:
    from cxrflow.api.workspace import Workspace

__all__ = ["CxrflowError", "Workspace", "__version__"]
__version__ = "0.1.0"


def __getattr__(name: str) -> object:
    """`Workspace` is imported when it is asked for, so that `--help` and the endpoint load none of it."""
    if name != "Workspace":
        raise AttributeError(f"module {__name__} has no attribute {name}")
    return import_module("cxrflow.api.workspace").Workspace
