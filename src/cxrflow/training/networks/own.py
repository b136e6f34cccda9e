"""Finding the files of a network that a recipe brings: its weights, its ONNX model or its code. Nothing is run."""

import re
import sys
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

from cxrflow.errors import CxrflowError
from cxrflow.imaging.folders import walk

HUB = "hf://"
FUNCTION = re.compile(r"[^\W\d]\w*(\.[^\W\d]\w*)*:[^\W\d]\w*")


def code_of(name: str, known: str | None = None, beside: Path = Path()) -> str:
    """The top-level module or package that holds `package.module:function`."""
    module, _, function = name.partition(":")
    top, *inside = module.split(".")
    if top == "__main__":
        raise CxrflowError(f"{name} is in a script or notebook, and training has a process of its own: use a module")
    if not known:
        spec = PathFinder.find_spec(top, [str(beside.resolve()), str(Path.cwd()), *sys.path]) or find_spec(top)
        if not spec or not (known := next(iter(spec.submodule_search_locations or ()), spec.origin)):
            raise CxrflowError(f"there is no module {top} beside the recipe, in the current folder or on Python's path")
    stem = Path(known).joinpath(*inside)
    file = next(filter(Path.is_file, [stem.with_suffix(".py"), stem / "__init__.py"]), None)
    if not file or not re.search(rf"\b{function}\b|import \*".encode(), file.read_bytes()):
        raise CxrflowError(f"{known} has no {'function ' + function if file else 'module ' + module}")
    return known


def files_of(path: Path) -> dict[str, Path]:
    """By their names from `path`'s own folder. An ONNX model may keep its weights beside it, as `NAME.onnx.data`."""
    if path.is_dir():
        return {f"{path.name}/{file}": path / file for file in walk(path) if "__pycache__/" not in file}
    beside = [file for file in path.parent.iterdir() if path.suffix == ".onnx" and file.name.startswith(path.name)]
    return {file.name: file for file in sorted({path, *beside}) if file.is_file()}
