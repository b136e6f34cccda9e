import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from cxrflow.serving.launch import free_address

ROOT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent


def need(condition, reason):
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def need_programs(*names):
    for name in names:
        need(shutil.which(name), f"{name} is not on PATH: docs/development.md says where to get it")


def shell(*command, timeout=300, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, timeout=timeout, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def committed(name):
    """The checkout is a workspace, so its own data.dvc may have moved on."""
    need((ROOT / ".git").exists(), "this is not a git checkout")
    return subprocess.check_output(["git", "show", f"HEAD:{name}"], cwd=ROOT, text=True)


def cxrflow(home, *arguments, status=0, **environment):
    done = subprocess.run(
        [sys.executable, "-m", "cxrflow", *map(str, arguments)],
        cwd=home,
        env={**os.environ, "CXRFLOW_HOME": str(home), **environment},
        capture_output=True,
        text=True,
        stdin=subprocess.DEVNULL,
        timeout=900,
    )
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


def cxrflow_json(home, *arguments, **options):
    return json.loads(cxrflow(home, *arguments, "--json", **options).stdout)


_SIGNALLED = """
import os, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell turns it off for what runs in the background.
kind, words = int(sys.argv.pop(1)), sys.argv.pop(1)
def watch(event, arguments):
    global words
    if event == "os.rename" and words and words in str(arguments[1]):
        words = None
        os.kill(os.getpid(), kind)
sys.addaudithook(watch)
from cxrflow.cli.main import main
main()
"""


def signal_at(home, kind, words, *arguments):
    """A command that signals itself just before it first renames something to a path that holds `words`."""
    command = [sys.executable, "-c", _SIGNALLED, str(int(kind)), words, *map(str, arguments)]
    done = subprocess.run(command, cwd=home, env=os.environ | {"CXRFLOW_HOME": str(home)}, capture_output=True)
    assert done.returncode in (-kind, 128 + kind), done.stderr


def free_port():
    return free_address("127.0.0.1", 0)[1]


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.1)
    return value
