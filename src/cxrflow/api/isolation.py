"""Calling a `Workspace`'s method in a process of its own: `python -m cxrflow.api.isolation FOLDER`.

MLflow, DVC, KFP and TensorFlow print, set variables and configure logging. The caller's process never imports them.
"""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar
from unittest import mock

from cxrflow import progress
from cxrflow.errors import CxrflowError, UsageError, first_line
from cxrflow.processes import OWNER_VARIABLE, end_with_owner
from cxrflow.telemetry import opt_out

if TYPE_CHECKING:
    from cxrflow.api.workspace import Workspace

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def isolated(
    method: Callable[Concatenate["Workspace", Arguments], Result],
) -> Callable[Concatenate["Workspace", Arguments], Result]:
    @wraps(method)
    def call(workspace: "Workspace", /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        if workspace.in_process:
            return method(workspace, *args, **kwargs)
        try:
            result: Result = _in_a_child(workspace, method.__name__, args, kwargs)
        except OSError as error:
            raise CxrflowError(str(error)) from error
        return result

    return call


def _in_a_child(workspace: "Workspace", name: str, args: object, kwargs: object) -> Any:
    try:
        call = pickle.dumps((workspace, name, args, kwargs))
    except (pickle.PicklingError, AttributeError, TypeError) as cause:
        raise UsageError(f"{name} takes names, paths and numbers, and no live object: {first_line(cause)}") from cause
    log = workspace.home.new_log(name)
    with (
        tempfile.TemporaryDirectory() as scratch,
        progress.following(_show if workspace.verbose else lambda _: None, log.parent) as events,
        log.open("a") as output,
    ):
        (Path(scratch) / "call").write_bytes(call)
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(str(entry) for entry in sys.path if entry),
            "PYTHONSAFEPATH": "1",
            OWNER_VARIABLE: str(os.getpid()),
            progress.EVENTS_VARIABLE: events,
        }
        command = [sys.executable, "-m", __name__, scratch]
        with subprocess.Popen(
            command, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output, process_group=0
        ) as child:
            try:
                child.wait()
            except KeyboardInterrupt:  # As Ctrl-C reaches a command and its steps.
                os.killpg(child.pid, signal.SIGINT)
                child.wait()
                raise
        if child.returncode:
            raise CxrflowError(f"{name} was killed, or could not start (details in {log})")
        with mock.patch.dict(os.environ):  # A result may need OpenCV or OpenVINO, which read and set variables.
            result, error = pickle.loads((Path(scratch) / "outcome").read_bytes())
    if error and not isinstance(error, CxrflowError):
        raise CxrflowError(f"{error} (details in {log})")
    if log.exists() and not log.stat().st_size:
        log.unlink()
    if error:
        raise error
    return result


def _show(event: progress.Event) -> None:
    if event["kind"] == "done":
        print(f"{event['step']}: {event['summary']}", file=sys.stderr)
    elif event["kind"] in ("note", "said"):
        print(event["text"], file=sys.stderr)


def _answer(folder: Path) -> None:
    opt_out()
    end_with_owner()
    outcome: tuple[object, CxrflowError | str | None]
    try:
        workspace, name, args, kwargs = pickle.loads((folder / "call").read_bytes())
        workspace.in_process = True
        outcome = getattr(workspace, name)(*args, **kwargs), None
    except (CxrflowError, OSError) as error:
        outcome = None, error if isinstance(error, CxrflowError) else CxrflowError(str(error))
    except Exception as error:
        traceback.print_exc()
        outcome = None, f"unexpected {type(error).__name__}: {first_line(error)}"
    (folder / "outcome").write_bytes(pickle.dumps(outcome))


if __name__ == "__main__":
    _answer(Path(sys.argv[1]))
