"""What each task gets from Kubernetes: resources, time, retries, settings, and for some a GPU."""

from dataclasses import dataclass, replace
from typing import Any

from kfp import dsl, kubernetes

from cxrflow.settings import Settings

USER = 10001  # As in components/Dockerfile.
SETTINGS = "cxrflow-pipeline"  # The name of both the ConfigMap and the Secret.
_CONFIGURED = ("MLFLOW_TRACKING_URI", "CXRFLOW_DATA_REMOTE", "AWS_DEFAULT_REGION")
_SECRET = ("MLFLOW_TRACKING_USERNAME", "MLFLOW_TRACKING_PASSWORD", "CXRFLOW_HASH_KEY")
_OPTIONALLY_CONFIGURED = (
    "AWS_ENDPOINT_URL",
    "AWS_CA_BUNDLE",
    "AWS_REQUEST_CHECKSUM_CALCULATION",
    "AWS_RESPONSE_CHECKSUM_VALIDATION",
    "HF_ENDPOINT",
    "CXRFLOW_ANSWERS_REMOTE",
)
_OPTIONALLY_SECRET = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "HF_TOKEN", "CXRFLOW_WEBHOOK")
FILES = "/etc/cxrflow"  # Each key of the ConfigMap is also a file here, for AWS_CA_BUNDLE to name.
# Where embed runs, so does its plan: features are cached by the hardware that made them.
ON_GPU = ("plan_embed", "embed", "train")


@dataclass(frozen=True)
class Needs:
    cores: int
    memory: int  # GiB requested.
    memory_limit: int
    minutes: int
    retries: int
    disk: int = 1  # GiB.


NEEDS = {
    "ingest": Needs(2, 4, 16, 240, 2, disk=4),
    "validate": Needs(1, 2, 8, 30, 1),  # Bad data is as bad the second time.
    "preprocess": Needs(2, 4, 16, 240, 2, disk=4),
    # It fills a node of infra/eks/gpu-pool.yaml, and its disk is a setting. A retry resumes from a checkpoint.
    "train": Needs(6, 24, 24, 720, 2),
    "evaluate": Needs(2, 4, 16, 240, 1, disk=4),
    "register": Needs(1, 1, 4, 30, 3),
    "report": Needs(1, 1, 2, 10, 3),
    "monitor": Needs(2, 4, 16, 240, 2, disk=4),
    "plan_scan": Needs(1, 2, 16, 60, 2, disk=2),
    "scan": Needs(2, 3, 8, 240, 3, disk=3),
    "plan_search": Needs(2, 4, 16, 240, 2, disk=4),
    "search": Needs(2, 3, 8, 240, 3, disk=4),
    "plan_embed": Needs(6, 8, 24, 60, 2, disk=4),
    "embed": Needs(6, 8, 24, 240, 3, disk=4),
    "plan_score": Needs(1, 2, 8, 30, 2, disk=2),
    "score": Needs(2, 3, 8, 240, 3, disk=4),
}


def uses_gpu(name: str, settings: Settings) -> bool:
    return name in ON_GPU and settings.has_gpus


def image_of(name: str, settings: Settings) -> str:
    return settings.train_image if uses_gpu(name, settings) else settings.image


def at_once(job: str, settings: Settings) -> int:
    return settings.gpu_parallelism if uses_gpu(job, settings) else settings.parallelism


def within_deadline(settings: Settings) -> Any:
    """A task's timeout starts once it has a node. This counts the wait too, and Argo spares the exit task from it."""
    return dsl.PipelineConfig(active_deadline_seconds=3600 * settings.run_deadline_hours)


def place(task: Any, name: str, settings: Settings) -> None:
    needs = replace(NEEDS[name], disk=settings.train_disk_gib) if name == "train" else NEEDS[name]
    if name in ON_GPU and not settings.has_gpus:  # It has to fit on the nodes that the other steps use.
        needs = replace(needs, cores=NEEDS["evaluate"].cores, memory=NEEDS["evaluate"].memory)
    task.set_cpu_request(str(needs.cores))
    task.set_memory_request(f"{needs.memory}Gi").set_memory_limit(f"{needs.memory_limit}Gi")
    # KFP cannot ask for a task's disk. Kubernetes sets aside the most that any container of a pod asks for.
    least = {"cpu": "10m", "memory": "32Mi"}  # A namespace with a quota refuses a container without these.
    requests = least | {"ephemeral-storage": f"{needs.disk}Gi"}
    kubernetes.add_init_container(task, "disk", image_of(name, settings), ["true"], resource_requests=requests)
    kubernetes.set_timeout(task, 60 * needs.minutes)
    # Argo counts `backoff_max_duration` from the first attempt's start. "Always" covers a node that goes away.
    patience = 60 * (needs.minutes + 5) * (needs.retries + 1)
    task.set_retry(needs.retries, "30s", 2, f"{patience}s", policy="Always")

    kubernetes.set_security_context(task, run_as_user=USER, run_as_group=USER, run_as_non_root=True)
    kubernetes.add_pod_label(task, "cxrflow/role", "step")  # MLflow's network policy admits these.
    kubernetes.add_pod_annotation(task, "cluster-autoscaler.kubernetes.io/safe-to-evict", "false")
    kubernetes.use_field_path_as_env(task, "CXRFLOW_PIPELINE_RUN", "metadata.labels['workflows.argoproj.io/workflow']")
    if name == "report":  # It ends the MLflow runs that are well past the deadline.
        task.set_env_variable("CXRFLOW_RUN_DEADLINE_HOURS", str(settings.run_deadline_hours))
    for use, required, optional in (
        (kubernetes.use_config_map_as_env, _CONFIGURED, _OPTIONALLY_CONFIGURED),
        (kubernetes.use_secret_as_env, _SECRET, _OPTIONALLY_SECRET),
    ):
        use(task, SETTINGS, {key: key for key in required})
        use(task, SETTINGS, {key: key for key in optional}, optional=True)
    kubernetes.use_config_map_as_volume(task, SETTINGS, FILES)

    if uses_gpu(name, settings):
        task.set_accelerator_type("nvidia.com/gpu").set_accelerator_limit(1)
        kubernetes.add_node_selector(task, "cxrflow/pool", settings.gpu_pool)
        kubernetes.add_toleration(task, key="nvidia.com/gpu", operator="Exists", effect="NoSchedule")
