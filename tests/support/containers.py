"""The images under podman, and the compiled pipeline with a container for each task."""

import re
import subprocess
import uuid
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from io import StringIO
from unittest import mock

from kfp import components, local
from kfp.local.status import Status

from cxrflow import __version__
from cxrflow.pipeline.graph import arguments
from tests.support.commands import ROOT, need_programs, shell
from tests.support.deployment import PIPELINE, compiled, pod_environment
from tests.support.servers import Server

REGISTRY = "localhost/test-"
# As infra/base asks of Kubernetes. The host's network is how a container reaches servers on loopback.
_RUN = ["podman", "run", "--rm", "--pull=never", "--network=host", "--cap-drop=ALL", "--security-opt=no-new-privileges"]


def build_images():
    """The Makefile reads BUILD_FLAGS from the environment, which is how .ci/run gives it a base image."""
    need_programs("podman", "make")
    targets = ["image-steps", "image-serving", "image-mlflow"]
    shell("make", "--jobs=3", *targets, "ENGINE=podman", f"REGISTRY={REGISTRY}", cwd=ROOT, timeout=2400)


def image(name):
    return f"{REGISTRY}cxrflow-{name}:{__version__}"


@contextmanager
def _container(environment, *options):
    """Yields the start of a command. Killing podman would leave its container running."""
    name = f"cxrflow-test-{uuid.uuid4().hex[:8]}"
    try:
        yield [*_RUN, f"--name={name}", *(f"--env={key}={value}" for key, value in environment.items()), *options]
    finally:
        subprocess.run(["podman", "rm", "--force", "--time=0", name], capture_output=True, timeout=120)


def run_container(name, environment, *parts, options=(), timeout=900):
    with _container(environment, *options) as command:
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.run([*command, name, *parts], timeout=timeout, **pipes)


@contextmanager
def container_server(name, folder, probe, environment):
    with (
        _container(environment, "--read-only", "--tmpfs=/workspace:mode=1777") as command,
        Server([*command, image(name), "--host", "127.0.0.1", "--port", "{port}"], folder, probe) as server,
    ):
        yield server


@dataclass
class PipelineRun:
    """KFP's local orchestrator walks the committed YAML. Its DockerRunner can miss a failure, so it is not used."""

    name: str
    tasks: list[str] = field(default_factory=list)
    logs: list[str] = field(default_factory=list)
    succeeded: bool = False

    @property
    def log(self):
        return "".join(self.logs)

    def start(self, task, image, environment, command, options):
        return run_container(REGISTRY + image, environment, *command, options=options)

    def play(self, recipe, artifacts, settings, secrets, data_version="", shards=0):
        pods = compiled()[2]

        def handler(image, full_command, **_):
            task = full_command[full_command.index("--function_to_execute") + 1].replace("_", "-")
            (own_name,) = pods[task]["fieldPathAsEnv"]
            environment = pod_environment(pods[task], settings, secrets) | {own_name["name"]: self.name}
            user = pods[task]["securityContext"]["runAsUser"]
            options = [f"--volume={artifacts}:{artifacts}", f"--user={user}"]
            # There is no GPU here, and the train image is the steps' image with CUDA's libraries.
            done = self.start(task, image.replace("-train:", "-steps:"), environment, full_command, options)
            self.tasks.append(task)
            self.logs.append(done.stdout)
            return mock.Mock(run=lambda: Status.FAILURE if done.returncode else Status.SUCCESS)

        artifacts.mkdir()
        artifacts.chmod(0o777)
        local.init(local.SubprocessRunner(use_venv=False), str(artifacts), str(artifacts.with_suffix(".unused")))
        with (
            mock.patch("kfp.local.subprocess_task_handler.SubprocessTaskHandler", handler),
            mock.patch("kfp.local.orchestrator.task_executor.time"),  # The wait before a retry.
            redirect_stdout(StringIO()),
        ):
            try:
                components.load_component_from_file(PIPELINE)(**arguments(recipe, data_version), shards=shards)
                self.succeeded = True
            except RuntimeError as error:
                assert re.search("finished with status .*FAILURE", str(error))  # noqa: PT017
        return self
