"""Running the pipeline on this machine with kfp.local: a process for each step, in this environment."""

import os
import shlex
import shutil
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import TextIO
from unittest import mock

from kfp import local

from cxrflow.home import Home
from cxrflow.pipeline.graph import arguments, build_pipeline
from cxrflow.processes import OWNER_VARIABLE
from cxrflow.recipes.schema import Recipe


def run_locally(home: Home, recipes: Sequence[Recipe], data_version: str, log: TextIO) -> None:
    """The caller holds the workspace's lock. Each step reports its own outcome, as an event."""
    root = home.state / "pipeline"
    shutil.rmtree(root, ignore_errors=True)
    (root / "tmp").mkdir(parents=True)
    local.init(local.SubprocessRunner(use_venv=False), str(root), str(root / "shared"), raise_on_error=False)
    environment = {
        "CXRFLOW_HOME": str(home.root),
        "CXRFLOW_STATELESS": "false",  # The steps' image says otherwise.
        "TMPDIR": str(root / "tmp"),
        "PYTHONSAFEPATH": "1",
        OWNER_VARIABLE: str(os.getpid()),
    }

    def launch(command: list[str], _: str) -> list[str]:
        """KFP's own version does not quote the interpreter, and also rewrites `python3` in paths and recipes."""
        shell, flags, script, *rest = command
        return [shell, flags, script.replace("python3", shlex.quote(sys.executable)), *rest]

    try:
        with (
            mock.patch.dict(os.environ, environment),
            redirect_stdout(log),
            mock.patch("kfp.local.subprocess_task_handler.replace_python_executable", launch),
        ):
            pipeline = build_pipeline(home.settings, on_cluster=False)
            for recipe in recipes:  # One at a time: each already uses every core.
                pipeline(**arguments(recipe, data_version))
    finally:
        shutil.rmtree(root, ignore_errors=True)
