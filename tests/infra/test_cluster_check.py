"""`cxrflow cluster check` on the standalone overlay, against a real Kubernetes API server, S3 server and MLflow."""

import json
import os
import socket
from contextlib import contextmanager

import pytest
import yaml

from cxrflow.errors import CxrflowError
from cxrflow.pipeline.check import objects
from cxrflow.pipeline.check.findings import attempt
from cxrflow.pipeline.check.kube import Namespace
from cxrflow.pipeline.check.launcher import ArtifactStore, artifact_store
from cxrflow.pipeline.check.pods import outcome, pods_of
from cxrflow.pipeline.check.running import check_cluster
from cxrflow.pipeline.placement import SETTINGS
from cxrflow.settings import Settings
from tests.support.commands import cxrflow, cxrflow_json, free_port, shell, until
from tests.support.deployment import PIPELINE, copy_of_infra, make_secrets, one, rendered
from tests.support.kubeflow import NAMESPACE, kubeflow
from tests.support.kubelet import kubelet

pytestmark = [pytest.mark.servers, pytest.mark.filterwarnings("ignore:This client only works")]

DATABASE = free_port()
API_SERVER = """
apiVersion: apps/v1
kind: Deployment
metadata: {name: ml-pipeline, namespace: kubeflow}
spec:
  selector: {matchLabels: {app: ml-pipeline}}
  template:
    metadata: {labels: {app: ml-pipeline}}
    spec:
      containers:
        - name: ml-pipeline-api-server
          image: kfp-api-server
          envFrom: [configMapRef: {name: pipeline-api-server-config}]
          env: [{name: ALLOWEDSERVICEACCOUNTS, value: "another, cxrflow-pipeline"}]
"""


@pytest.fixture(scope="module")
def deployed(kubectl, object_store, mlflow, tmp_path_factory):
    """A multi-user Kubeflow's objects, and then all that docs/deploying.md says to apply."""
    kubectl("create", "namespace", NAMESPACE)
    kubectl("apply", "--filename=-", documents=[yaml.safe_load(API_SERVER)])
    kubectl("-nkubeflow", "create", "configmap", "pipeline-api-server-config", "--from-literal=MULTIUSER=true")
    root = "--from-literal=defaultPipelineRoot=s3://xrays/checked/v2/artifacts"
    kubectl(f"-n{NAMESPACE}", "create", "configmap", "kfp-launcher", root)

    infra = copy_of_infra(folder := tmp_path_factory.mktemp("deployed"))
    text = (path := infra / "overlays/standalone/kustomization.yaml").read_text()
    for placeholder, value in {
        "namespace: kubeflow": f"namespace: {NAMESPACE}",
        "BUCKET": "xrays/checked",
        "https://s3.example": object_store.meta.endpoint_url,
        "http://mlflow.cxrflow.svc:5000": mlflow.url,
    }.items():
        text = text.replace(placeholder, value)
    path.write_text(text)
    kubectl("apply", "--filename=-", documents=(documents := rendered("standalone", infra)))
    make_secrets(infra)
    with (infra / "secrets/pipeline.env").open("a") as file:
        file.write("AWS_ACCESS_KEY_ID=test\nAWS_SECRET_ACCESS_KEY=test\n")
    shell(infra / "apply-secrets.sh", NAMESPACE, env=os.environ | {"KUBECONFIG": kubectl.config, "HOME": str(folder)})

    spec = one(documents, "StatefulSet", "postgres")["spec"]["template"]["spec"]
    spec["volumes"].append({"name": "data", "emptyDir": {}})
    spec["containers"][0]["ports"][0]["containerPort"] = DATABASE
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "postgres-0"}, "spec": spec}
    kubectl("-ncxrflow", "create", "--filename=-", documents=[pod])
    ready = json.dumps({"status": {"podIP": "127.0.0.1", "conditions": [{"type": "Ready", "status": "True"}]}})
    kubectl("-ncxrflow", "patch", "pod", "postgres-0", "--subresource=status", "--patch", ready)
    object_store.put_object(Bucket="xrays", Key="checked/data/published.json", Body=b'{"format": 1, "version": "a1"}')


@pytest.fixture
def api(kubectl, deployed, monkeypatch):
    monkeypatch.setattr("cxrflow.pipeline.check.pods.POLL_SECONDS", 0.1)
    with kubeflow() as state:
        for name, value in (state.environment | {"KUBECONFIG": kubectl.config}).items():
            monkeypatch.setenv(name, value)
        yield state


@contextmanager
def changed(kubectl, namespace, name, patch=None):
    """The object is patched, or else deleted, for the length of the block."""
    before = json.loads(kubectl(f"-n{namespace}", "get", name, "--output=json"))
    before["metadata"] = {key: before["metadata"][key] for key in ("name", "namespace")}
    kubectl(f"-n{namespace}", *(["patch", name, "--patch", json.dumps(patch)] if patch else ["delete", name]))
    try:
        yield
    finally:
        kubectl("replace" if patch else "create", "--filename=-", documents=[before])


def failures(findings):
    return {finding.check: finding.detail for finding in findings if finding.status != "ok"}


def test_a_cluster_that_follows_the_guide_passes_and_is_left_as_it_was(api, kubectl, object_store, tmp_path):
    with kubelet(kubectl.config, NAMESPACE, tmp_path) as taken:
        found = cxrflow_json(tmp_path, "cluster", "check", "--wait", 240, CXRFLOW_GPU_POOL="none")
    assert (found["ok"], {finding["status"] for finding in found["checks"]}) == (True, {"ok"})
    assert {finding["check"] for finding in found["checks"]} == {
        *("kubeflow", "kubernetes", "settings", "secrets", "images", "account", "nodes"),
        *("store", "data", "answers", "mlflow", "network", "artifacts"),
    }
    (pod,) = taken
    assert (pod.spec.service_account_name, pod.metadata.labels["cxrflow/role"]) == (SETTINGS, "step")
    assert not kubectl(f"-n{NAMESPACE}", "get", "pods", "--output=name")
    left = [item["Key"] for item in object_store.list_objects_v2(Bucket="xrays", Prefix="checked/")["Contents"]]
    assert left == ["checked/data/published.json", "checked/v2/artifacts/cxrflow/check.json"]


def test_the_trial_pods_find_a_wrong_key_an_open_database_and_no_gpu(api, kubectl, tmp_path):
    with (
        changed(kubectl, NAMESPACE, f"secret/{SETTINGS}", {"stringData": {"AWS_SECRET_ACCESS_KEY": "mistyped"}}),
        changed(kubectl, NAMESPACE, f"configmap/{SETTINGS}", {"data": {"MLFLOW_TRACKING_URI": api.url}}),
        socket.create_server(("127.0.0.1", DATABASE)),
        kubelet(kubectl.config, NAMESPACE, tmp_path, {"cxrflow/pool": "gpu"}) as taken,
    ):
        found = failures(check_cluster(Settings(), None, 240))
    assert found.keys() == {"store", "data", "answers", "artifacts", "mlflow", "network", "gpu"}
    assert "SignatureDoesNotMatch" in found["store"]
    assert "mistyped" not in str(found)
    assert sorted(pod.spec.containers[0].image for pod in taken) == [Settings().image, Settings().train_image]


def test_an_image_that_is_not_there_and_a_pool_without_a_node(api, kubectl, tmp_path):
    with kubelet(kubectl.config, NAMESPACE, tmp_path, waiting={"reason": "ImagePullBackOff", "message": "not found"}):
        found = failures(check_cluster(Settings(), None, 3))
    assert found.keys() == {"images", "pool"}
    assert found["images"].startswith("registry.example/steps:1 cannot be pulled (not found)")
    assert found["pool"].startswith("no node labelled cxrflow/pool=gpu took a pod with cpu")
    left = json.loads(kubectl(f"-n{NAMESPACE}", "get", "pods", "--output=json"))["items"]
    assert all("deletionTimestamp" in pod["metadata"] for pod in left)


def test_an_empty_namespace_is_told_all_that_it_lacks(api, tmp_path):
    done = cxrflow(tmp_path, "cluster", "check", "--namespace", "default", status=1, CXRFLOW_IMAGE="")
    assert done.stderr == "error: the cluster has not passed: kubeflow, settings, secrets, images, account, pods\n"
    for words in "no ConfigMap default/", "no Secret default/", "no service account default/", "no registry":
        assert words in done.stdout


SECRET_REF = "{s3: {default: {credentials: {secretRef: {secretName: cxrflow-pipeline}}}}}"
NOT_ALLOWED = {"name": "ml-pipeline-api-server", "env": [{"name": "ALLOWEDSERVICEACCOUNTS", "value": "cxrflow"}]}


@pytest.mark.parametrize(
    ("namespace", "name", "patch", "words"),
    [
        (NAMESPACE, f"configmap/{SETTINGS}", {"data": {"AWS_DEFAULT_REGION": None}}, "lacks AWS_DEFAULT_REGION"),
        ("cxrflow", "secret/cxrflow-postgres", None, "no Secret cxrflow-postgres"),
        ("cxrflow", "secret/cxrflow-endpoint", {"data": {"CXRFLOW_HASH_KEY": None}}, "the pipeline's CXRFLOW_HASH_KEY"),
        (NAMESPACE, f"rolebinding/{SETTINGS}", None, "may not create workflowtaskresults"),
        (NAMESPACE, f"rolebinding/use-{SETTINGS}", None, "no schedule fires"),
        (NAMESPACE, "configmap/kfp-launcher", {"data": {"providers": SECRET_REF}}, "may not get secrets cxrflow-"),
        (NAMESPACE, "configmap/kfp-launcher", None, "no Secret radiology/mlpipeline-minio-artifact"),
        ("kubeflow", "deploy/ml-pipeline", {"spec": {"template": {"spec": {"containers": [NOT_ALLOWED]}}}}, "ALLOWED"),
    ],
)
def test_one_thing_that_is_wrong_is_named(api, kubectl, namespace, name, patch, words):
    runs = Namespace.open(NAMESPACE, None)
    checks = [
        lambda: objects.check_keys(runs, "configmaps", pods_of(PIPELINE, SETTINGS)),
        lambda: objects.check_servers(runs),
        lambda: objects.check_account(runs, SETTINGS),
        lambda: objects.check_admission(runs, SETTINGS),
    ]

    def wrong():
        return [found for check in checks if (found := attempt("", check)).status != "ok"]

    until(lambda: not wrong())  # The API server takes a moment to heed a change of rights.
    with changed(kubectl, namespace, name, patch):
        (found,) = until(wrong)
    assert (found.status, words in found.detail) == ("missing", True), found


@pytest.mark.parametrize(("context", "words"), [("visitor", "answered 403"), ("absent", "names no cluster")])
def test_what_cannot_be_looked_at_is_not_a_pass(api, context, words):
    *_, last = check_cluster(Settings(), context, 1)
    assert (last.check, last.status, words in last.detail) == ("kubernetes", "unknown", True)


@pytest.mark.parametrize(
    ("state", "status", "words"),
    [
        (
            {"terminated": {"exitCode": 1, "message": "Traceback\nNo module named x\n"}},
            "missing",
            "(No module named x)",
        ),
        ({"terminated": {"exitCode": 137, "reason": "OOMKilled"}}, "missing", "137 (OOMKilled)"),
        ({"waiting": {"reason": "CreateContainerConfigError", "message": "no key"}}, "missing", "(no key)"),
        ({"waiting": {"reason": "ContainerCreating"}}, "unknown", "longer --wait"),
    ],
)
def test_a_pod_that_gives_no_findings_is_not_a_pass(state, status, words):
    pod = pods_of(PIPELINE, SETTINGS)[0]
    pod["spec"]["nodeName"] = "node-1"
    pod["status"] = {"phase": "Pending", "containerStatuses": [{"name": "main", "state": state}]}
    last = outcome(pod, late=True)[-1]
    assert (last.status, words in last.detail) == (status, True)
    assert bool(outcome(pod, late=False)) == (status == "missing")


def test_the_launchers_store_is_that_of_the_first_override_that_matches():
    default = {"endpoint": "s3.amazonaws.com", "credentials": {"secretRef": {"secretName": "keys"}}}
    override = {"bucketName": "b", "keyPrefix": "team/", "endpoint": "store:9000", "disableSSL": True}
    providers = yaml.safe_dump(
        {"s3": {"default": default, "overrides": [override | {"credentials": {"fromEnv": True}}]}}
    )
    for root, *expected in ("s3://b/team", None, "http://store:9000"), ("s3://b/other", "keys", None):
        assert artifact_store({"defaultPipelineRoot": root, "providers": providers}) == ArtifactStore(root, *expected)
    with pytest.raises(CxrflowError, match="no credentials"):
        artifact_store({"defaultPipelineRoot": "s3://b", "providers": "s3: {default: {}}"})
