"""The checks that only read: the settings, the Secrets and the service account."""

from collections.abc import Sequence

from cxrflow.errors import CxrflowError
from cxrflow.pipeline.check import launcher
from cxrflow.pipeline.check.findings import UnknownError, refuse
from cxrflow.pipeline.check.kube import Namespace, Object, condition
from cxrflow.pipeline.placement import SETTINGS

KUBEFLOW = "kubeflow"  # The namespace of Kubeflow Pipelines itself.
SERVERS = "cxrflow"  # That of MLflow and the endpoint.
CONTROLLER = "ml-pipeline-scheduledworkflow"
HASH_KEY = "CXRFLOW_HASH_KEY"
_SOURCES = {
    "configmaps": ("ConfigMap", "configMapKeyRef", "`kubectl apply -k` of an overlay"),
    "secrets": ("Secret", "secretKeyRef", "infra/apply-secrets.sh"),
}


def check_keys(runs: Namespace, kind: str, pods: Sequence[Object]) -> str:
    """That the ConfigMaps or the Secrets hold each key without which one of `pods` does not start."""
    word, field, maker = _SOURCES[kind]
    references = [variable["valueFrom"].get(field) for pod in pods for variable in pod["spec"]["containers"][0]["env"]]
    required = {(found["name"], found["key"]) for found in references if found and not found["optional"]}
    problems = []
    for name in sorted({name for name, _ in required}):
        if (data := runs.data(kind, name)) is None:
            problems.append(f"there is no {word} {runs.name}/{name}: {maker} makes it")
        elif lacking := sorted(key for source, key in required if source == name and not data.get(key)):
            problems.append(f"the {word} {runs.name}/{name} lacks {', '.join(lacking)}")
    refuse(problems)
    return f"the {word} {runs.name}/{SETTINGS} has every key that a step needs"


def check_servers(runs: Namespace) -> str:
    servers = runs.other(SERVERS)
    workloads = [item for kind in ("deployments", "statefulsets") for item in servers.call("GET", kind)["items"]]
    if not workloads:
        raise CxrflowError(f"nothing is deployed in the namespace {SERVERS}: `kubectl apply -k` an overlay")
    secrets = {
        source["secretRef"]["name"]: servers.data("secrets", source["secretRef"]["name"])
        for workload in workloads
        for container in workload["spec"]["template"]["spec"]["containers"]
        for source in container.get("envFrom", ())
        if "secretRef" in source and not source["secretRef"].get("optional")
    }
    if absent := sorted(name for name, data in secrets.items() if data is None):
        raise CxrflowError(f"the namespace {SERVERS} has no Secret {', '.join(absent)}: run infra/apply-secrets.sh")
    endpoint, pipeline = secrets.get("cxrflow-endpoint"), runs.data("secrets", SETTINGS)
    if endpoint is not None and pipeline and endpoint.get(HASH_KEY) != pipeline.get(HASH_KEY):
        raise CxrflowError(
            f"the Secret {SERVERS}/cxrflow-endpoint needs the pipeline's {HASH_KEY}: "
            "infra/secrets.sh adds it where there is none, and infra/apply-secrets.sh applies it"
        )
    return f"the namespace {SERVERS} has its Secrets, with the pipeline's hash key"


def artifact_store(runs: Namespace) -> launcher.ArtifactStore:
    return launcher.artifact_store(runs.data("configmaps", launcher.CONFIG_MAP) or {})


def check_account(runs: Namespace, account: str) -> str:
    if not runs.find("serviceaccounts", account):
        raise CxrflowError(f"there is no service account {runs.name}/{account}: `kubectl apply -k` an overlay")
    needed = [
        ("create", "workflowtaskresults.argoproj.io"),
        ("patch", "workflowtaskresults.argoproj.io"),
        ("get", "pods"),
        ("get", "configmaps", launcher.CONFIG_MAP),
    ]
    problems = []
    if secret := artifact_store(runs).secret:
        needed.append(("get", "secrets", secret))
        if not runs.find("secrets", secret):
            problems.append(f"there is no Secret {runs.name}/{secret}, which holds the keys to Kubeflow's artifacts")
    if lacking := [" ".join(right) for right in needed if not runs.allows(f"{runs.name}:{account}", *right)]:
        problems.append(f"{account} may not {', '.join(lacking)}: add that to its Role, in infra/runs/account.yaml")
    refuse(problems)
    return f"{runs.name}/{account} has the rights that Argo and KFP's launcher use"


def check_admission(runs: Namespace, account: str) -> str:
    """That Kubeflow starts runs under the account, also on a schedule."""
    server = _api_server_settings(runs.other(KUBEFLOW))
    if account == server.get("DEFAULTPIPELINERUNNERSERVICEACCOUNT", "pipeline-runner"):
        return f"{account} is Kubeflow's default account"
    problems = []
    if account not in map(str.strip, server.get("ALLOWEDSERVICEACCOUNTS", "").split(",")):
        problems.append(f"add {account} to ALLOWEDSERVICEACCOUNTS of the Deployment {KUBEFLOW}/ml-pipeline")
    multi_user = server.get("MULTIUSER", "").lower() == "true"
    if multi_user and not runs.allows(f"{KUBEFLOW}:{CONTROLLER}", "use", "serviceaccounts", account):
        problems.append(f"{CONTROLLER} may not `use` {account}, so no schedule fires: see infra/runs/account.yaml")
    refuse(problems)
    return f"Kubeflow admits {account}, also on a schedule"


def database_address(runs: Namespace) -> tuple[str, int]:
    """That of MLflow's PostgreSQL, which the network policies keep a step from."""
    pod = runs.other(SERVERS).find("pods", "postgres-0")
    if not pod or condition(pod, "Ready").get("status") != "True":
        raise UnknownError(f"the pod {SERVERS}/postgres-0 is not ready, and the policies are tried on it")
    return pod["status"]["podIP"], pod["spec"]["containers"][0]["ports"][0]["containerPort"]


def _api_server_settings(kubeflow: Namespace) -> dict[str, str]:
    if not (server := kubeflow.find("deployments", "ml-pipeline")):
        raise UnknownError(f"Kubeflow's API server is not the Deployment {kubeflow.name}/ml-pipeline")
    container, settings = server["spec"]["template"]["spec"]["containers"][0], {}
    for source in container.get("envFrom", ()):
        if "configMapRef" in source:
            settings.update(kubeflow.data("configmaps", source["configMapRef"]["name"]) or {})
    for variable in container.get("env", ()):
        if variable["name"] not in ("DEFAULTPIPELINERUNNERSERVICEACCOUNT", "ALLOWEDSERVICEACCOUNTS", "MULTIUSER"):
            continue
        if key := variable.get("valueFrom", {}).get("configMapKeyRef"):
            settings[variable["name"]] = (kubeflow.data("configmaps", key["name"]) or {}).get(key["key"], "")
        else:
            settings[variable["name"]] = variable.get("value", "")
    return settings
