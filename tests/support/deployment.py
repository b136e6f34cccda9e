"""What a platform team deploys, as the tests read it."""

import os
import shutil

import yaml

from tests.support.commands import ROOT, need_programs, shell

PIPELINE = ROOT / "pipelines/cxrflow.yaml"


def compiled():
    """The pipeline's spec, and by task its container and what Kubernetes adds to its pod."""
    pipeline, platform = yaml.safe_load_all(PIPELINE.read_text())

    def by_task(spec):
        return {name.removeprefix("exec-"): task for name, task in spec["deploymentSpec"]["executors"].items()}

    containers = {name: task["container"] for name, task in by_task(pipeline).items()}
    return pipeline, containers, by_task(platform["platforms"]["kubernetes"])


def pod_environment(pod, settings, secrets):
    """As the kubelet makes it from a ConfigMap and a Secret: a key that is not optional must be there."""
    return {
        key["envVar"]: values[key[field]]
        for kind, field, values in (("configMapAsEnv", "configMapKey", settings), ("secretAsEnv", "secretKey", secrets))
        for entry in pod[kind]
        for key in entry["keyToEnv"]
        if key[field] in values or not entry["optional"]
    }


def copy_of_infra(folder):
    """Without any secrets of the user's own."""
    return shutil.copytree(ROOT / "infra", folder / "infra", ignore=shutil.ignore_patterns("secrets"))


def make_secrets(infra, **environment):
    shell(infra / "secrets.sh", env=os.environ | environment)
    return {
        path.stem: dict(line.split("=", 1) for line in path.read_text().splitlines())
        for path in infra.glob("secrets/*.env")
    }


def rendered(overlay, infra=ROOT / "infra"):
    need_programs("kubectl")
    return list(yaml.safe_load_all(shell("kubectl", "kustomize", infra / "overlays" / overlay)))


def one(documents, kind, name):
    (found,) = (item for item in documents if (item["kind"], item["metadata"]["name"]) == (kind, name))
    return found
