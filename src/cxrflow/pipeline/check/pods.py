"""Trial pods. Only a pod that is made as a step's is can tell whether an image is pulled, or the store lets it in."""

import json
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from copy import deepcopy
from pathlib import Path

import yaml
from kubernetes.utils import parse_quantity  # type: ignore[import-untyped]

from cxrflow.pipeline.check.findings import Finding, UnknownError
from cxrflow.pipeline.check.kube import Namespace, Object, condition
from cxrflow.pipeline.placement import SETTINGS

POLL_SECONDS = 2.0
REPORT = "/dev/termination-log"
_NO_IMAGE = ("ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
_NO_CONTAINER = ("CreateContainerConfigError", "CreateContainerError")


def pods_of(package: Path, account: str) -> list[Object]:
    """For each image and pool of a compiled pipeline, the pod of the task that asks for most."""
    pipeline, platform = yaml.safe_load_all(package.read_text("utf-8"))
    additions = platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"]
    tasks = pipeline["deploymentSpec"]["executors"]
    pods = sorted((_pod(tasks[name]["container"], added, account) for name, added in additions.items()), key=_size)
    return sorted({(_image(pod), str(pod["spec"]["nodeSelector"])): pod for pod in pods}.values(), key=wants_gpu)


def wants_gpu(pod: Object) -> bool:
    return "nvidia.com/gpu" in pod["spec"]["containers"][0]["resources"]["limits"]


def try_pods(runs: Namespace, pods: Sequence[Object], asked: Object, seconds: float) -> Iterator[Finding]:
    """Run the probe in each pod, all at once, and then delete them. `asked` is the argument of one without a GPU."""
    deadline = time.monotonic() + seconds
    with ExitStack() as cleanup:
        names = []
        for pod in map(deepcopy, pods):
            pod["spec"]["containers"][0]["args"] = [REPORT, json.dumps({"gpu": True} if wants_gpu(pod) else asked)]
            names.append(runs.call("POST", "pods", body=pod)["metadata"]["name"])
            cleanup.callback(_delete, runs, names[-1])
        for name in names:
            while not (found := outcome(runs.call("GET", "pods", name), late=time.monotonic() > deadline)):
                time.sleep(POLL_SECONDS)
            yield from found


def outcome(pod: Object, late: bool) -> list[Finding]:
    """What a pod's status says. It is empty while there is something to wait for."""
    image, status, place = _image(pod), pod["status"], "pool" if wants_gpu(pod) else "nodes"
    size = ", ".join(f"{name} {amount}" for name, amount in _requests(pod).items())
    if not pod["spec"].get("nodeName"):
        labels = "".join(f" labelled {key}={value}" for key, value in pod["spec"].get("nodeSelector", {}).items())
        why = condition(pod, "PodScheduled").get("message", "the scheduler has said nothing")
        hint = ": CXRFLOW_GPU_POOL=none trains without a GPU" if wants_gpu(pod) else ""
        return [Finding(place, "missing", f"no node{labels} took a pod with {size} ({why}){hint}")] if late else []

    placed = Finding(place, "ok", f"{pod['spec']['nodeName']} took a pod with {size}")
    state: Object = next((one["state"] for one in status.get("containerStatuses", ()) if one["name"] == "main"), {})
    waiting, ended = state.get("waiting", {}), state.get("terminated")
    if ended:
        with suppress(ValueError, TypeError):
            if found := [Finding(**fields) for fields in json.loads(ended.get("message", ""))]:
                return [placed, Finding("images", "ok", f"{image} is pulled, and runs"), *found]
        said = (ended.get("message", "").strip() or ended.get("reason", "")).rpartition("\n")[2][:300]
        detail = f"{image} ends with status {ended['exitCode']} ({said}): build it from this version of cxrflow"
        return [placed, Finding("images", "missing", detail)]
    if waiting.get("reason") in _NO_IMAGE:
        detail = f"{image} cannot be pulled ({waiting.get('message')}): push it, or give the account a pull secret"
        return [placed, Finding("images", "missing", detail)]
    if waiting.get("reason") in _NO_CONTAINER or status["phase"] == "Failed":
        detail = f"a pod of {image} cannot run ({waiting.get('message') or status.get('message')})"
        return [Finding(place, "missing", detail)]
    detail = f"a pod of {image} is still {waiting.get('reason', status['phase'])}: try a longer --wait"
    return [placed, Finding("images", "unknown", detail)] if late else []


def _pod(task: Object, added: Object, account: str) -> Object:
    """As KFP's driver makes it from the task's container and its additions for Kubernetes, with another command."""
    resources, user = task["resources"], added["securityContext"]
    requests = {"cpu": resources["resourceCpuRequest"], "memory": resources["resourceMemoryRequest"]}
    for early in added.get("initContainers", ()):  # This is how a task asks for disk.
        requests = early["resources"]["requests"] | requests
    limits = {"memory": resources["resourceMemoryLimit"]}
    if accelerator := resources.get("accelerator"):
        limits[accelerator["resourceType"]] = accelerator["resourceCount"]
    answers = {"name": SETTINGS, "key": "CXRFLOW_ANSWERS_REMOTE", "optional": True}
    variables = {answers["key"]: {"configMapKeyRef": answers}} | {
        key["envVar"]: {
            f"{kind}KeyRef": {"name": source[f"{kind}Name"], "key": key[f"{kind}Key"], "optional": source["optional"]}
        }
        for kind in ("configMap", "secret")
        for source in added.get(f"{kind}AsEnv", ())
        for key in source["keyToEnv"]
    }
    mounts = {f"files-{at}": mount for at, mount in enumerate(added.get("configMapAsVolume", ()))}
    container = {
        "name": "main",
        "image": task["image"],
        "command": ["python", "-m", "cxrflow.pipeline.check.probe"],
        "env": [{"name": name, "valueFrom": source} for name, source in variables.items()],
        "resources": {"requests": requests, "limits": limits},
        "volumeMounts": [{"name": name, "mountPath": mount["mountPath"]} for name, mount in mounts.items()],
        "terminationMessagePath": REPORT,
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": {
            "runAsUser": int(user["runAsUser"]),
            "runAsGroup": int(user["runAsGroup"]),
            "runAsNonRoot": True,
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    }
    return {
        "metadata": {
            "generateName": "cxrflow-check-",
            "labels": added["podMetadata"]["labels"],
            "annotations": {"sidecar.istio.io/inject": "false"},  # As KFP does for a step.
        },
        "spec": {
            "restartPolicy": "Never",
            "serviceAccountName": account,
            "nodeSelector": added.get("nodeSelector", {}).get("labels", {}),
            "tolerations": added.get("tolerations", []),
            "containers": [container],
            "volumes": [
                {"name": name, "configMap": {"name": mount["configMapName"], "optional": mount.get("optional", False)}}
                for name, mount in mounts.items()
            ],
        },
    }


def _delete(runs: Namespace, name: str) -> None:
    with suppress(UnknownError):  # It ends by itself, and what was found matters more.
        runs.call("DELETE", "pods", name)


def _image(pod: Object) -> str:
    return str(pod["spec"]["containers"][0]["image"])


def _requests(pod: Object) -> Object:
    return dict(pod["spec"]["containers"][0]["resources"]["requests"])


def _size(pod: Object) -> list[float]:
    return [parse_quantity(_requests(pod).get(name, 0)) for name in ("memory", "cpu", "ephemeral-storage")]
