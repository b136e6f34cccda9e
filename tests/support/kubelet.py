"""A stand-in for the scheduler and a node, behind a real API server. It runs a trial pod's command as a process."""

import base64
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from kubernetes import client, config


@contextmanager
def kubelet(kubeconfig, namespace, folder, labels=None, waiting=None):
    """Yields the pods that it has taken. With `waiting`, their containers stay in that state."""
    api = client.CoreV1Api(config.new_client_from_config(kubeconfig))
    taken, stop = [], threading.Event()

    def environment(container):
        for variable in container.env:
            if key := variable.value_from.config_map_key_ref:
                held = api.read_namespaced_config_map(key.name, namespace).data
            else:
                key = variable.value_from.secret_key_ref
                encoded = api.read_namespaced_secret(key.name, namespace).data
                held = {name: base64.b64decode(value).decode() for name, value in encoded.items()}
            if key.key in held or not key.optional:
                yield variable.name, held[key.key]

    def run(container, home):
        home.mkdir()
        arguments = [part.replace(container.termination_message_path, "report") for part in container.args]
        image = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
        image |= {"HOME": str(home), "AWS_EC2_METADATA_DISABLED": "true", "CUDA_VISIBLE_DEVICES": "-1"}
        command = [sys.executable, *container.command[1:], *arguments]
        done = subprocess.run(command, cwd=home, env=image | dict(environment(container)), capture_output=True)
        message = (home / "report").read_bytes() if (home / "report").exists() else done.stderr
        return {"exitCode": done.returncode, "message": message[-4096:].decode()}

    def take(pod):
        name, (container,) = pod.metadata.name, pod.spec.containers
        binding = {"metadata": {"name": name}, "target": {"kind": "Node", "name": "node-1"}}
        api.create_namespaced_pod_binding(name, namespace, binding, _preload_content=False)
        taken.append(pod)
        state = {"waiting": waiting} if waiting else {"terminated": run(container, folder / name)}
        status = {"name": container.name, "image": container.image, "state": state}
        phase = "Pending" if waiting else "Succeeded"
        api.patch_namespaced_pod_status(name, namespace, {"status": {"phase": phase, "containerStatuses": [status]}})

    def watch():
        while not stop.wait(0.1):
            for pod in api.list_namespaced_pod(namespace, field_selector="spec.nodeName=").items:
                if (pod.spec.node_selector or {}).items() <= (labels or {}).items():
                    take(pod)

    with ThreadPoolExecutor(1) as pool:
        watching = pool.submit(watch)
        try:
            yield taken
        finally:
            stop.set()
            watching.result()
