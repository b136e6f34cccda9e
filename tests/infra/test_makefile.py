"""The names under which `make push` builds and pushes, and what it builds from."""

import os

import pytest

from cxrflow import __version__
from tests.support.commands import ROOT, need_programs, shell


def pushed(registry):
    need_programs("make")
    alone = {"PATH": os.environ["PATH"]}  # Without the flags of the make that runs the tests.
    lines = shell("make", "--silent", "push", "ENGINE=echo", f"REGISTRY={registry}", cwd=ROOT, env=alone).splitlines()
    names = [line.removeprefix("push ") for line in lines if line.startswith("push ")]
    assert sorted(names) == sorted(line.split()[-2] for line in lines if line.startswith("build "))
    return names


@pytest.mark.parametrize("registry", ["registry.example", "registry.example/", "localhost:5000/team"])
def test_a_registry_needs_no_slash(registry):
    names = [f"{registry.rstrip('/')}/cxrflow-{name}:{__version__}" for name in ("steps", "train", "serving", "mlflow")]
    assert pushed(registry) == names


@pytest.mark.parametrize("registry", ["", "team", "team/v1.2/"])
def test_nothing_goes_to_docker_hub_unasked(registry):
    with pytest.raises(AssertionError, match=r"^error: name the registry's host"):
        pushed(registry)


def test_cudnn_is_the_last_that_runs_on_volta_and_pascal():
    assert "nvidia-cudnn-cu12==9.10." in (ROOT / "components/cuda.lock").read_text()
