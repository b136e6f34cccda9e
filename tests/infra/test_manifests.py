"""infra/ against a real Kubernetes API server, kustomize and Compose. Nothing is scheduled or started."""

import json
import os
import secrets
import subprocess
from contextlib import suppress

import pytest
import yaml

from cxrflow import __version__
from cxrflow.pipeline.placement import SETTINGS
from cxrflow.settings import Settings
from tests.support.commands import ROOT, free_port, need_programs, shell, until
from tests.support.deployment import compiled, copy_of_infra, make_secrets, pod_environment
from tests.support.images import write
from tests.support.servers import Server

pytestmark = pytest.mark.servers

OVERLAYS = sorted(path.name for path in (ROOT / "infra/overlays").iterdir())
STRICT = ["apply", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "--filename=-"]


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    need_programs("etcd", "kube-apiserver", "kubectl", "openssl")
    folder, token, port = tmp_path_factory.mktemp("kubernetes"), secrets.token_hex(), free_port()
    write(folder, {"tokens.csv": f"{token},test,test,system:masters\n", "kubeconfig": ""})
    shell("openssl", "genrsa", "-out", folder / "accounts.key")
    etcd = ["etcd", f"--listen-peer-urls=http://127.0.0.1:{free_port()}", "--unsafe-no-fsync"]
    etcd += [f"--{kind}-client-urls=http://127.0.0.1:{{port}}" for kind in ("listen", "advertise")]
    api = ["kube-apiserver", "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", f"--secure-port={port}"]
    api += ["--endpoint-reconciler-type=none", "--cert-dir=.", "--token-auth-file=tokens.csv"]
    api += ["--service-account-key-file=accounts.key", "--service-account-signing-key-file=accounts.key"]
    api += ["--service-account-issuer=test", "--authorization-mode=RBAC", "--service-cluster-ip-range=10.0.0.0/24"]
    client = ["kubectl", "--kubeconfig=kubeconfig", f"--server=https://127.0.0.1:{port}", f"--token={token}"]
    client += ["--certificate-authority=apiserver.crt", "--cache-dir=cache"]

    def call(*arguments, documents=()):
        return shell(*client, *arguments, cwd=folder, input=yaml.safe_dump_all(documents))

    def ready():
        assert server.poll() is None, (folder / "api.log").read_text()
        with suppress(AssertionError):
            return call("get", "--raw=/readyz")

    with Server(etcd, folder, "/health") as store, (folder / "api.log").open("w") as log:
        server = subprocess.Popen([*api, f"--etcd-servers={store.url}"], cwd=folder, stdout=log, stderr=log)
        try:
            until(ready, 180)
            # A dry run cannot make the namespace for what follows it. Kubeflow's is there beforehand.
            call("apply", "--filename", ROOT / "infra/base/namespace.yaml")
            call("create", "namespace", "kubeflow")
            yield call
        finally:
            server.kill()
            server.wait()


def rendered(overlay, infra=ROOT / "infra"):
    need_programs("kubectl")
    return list(yaml.safe_load_all(shell("kubectl", "kustomize", infra / "overlays" / overlay)))


def one(documents, kind, name):
    (found,) = (item for item in documents if (item["kind"], item["metadata"]["name"]) == (kind, name))
    return found


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_an_overlay_passes_a_strict_dry_run(kubectl, overlay):
    documents = rendered(overlay)
    assert kubectl(*STRICT, documents=documents).count("(server dry run)") == len(documents)


@pytest.mark.parametrize(
    ("change", "cause"), [({"securityContext": {}}, "violate PodSecurity"), ({"imagePolicy": "x"}, "imagePolicy")]
)
def test_the_dry_run_would_catch_a_mistake(kubectl, change, cause):
    endpoint = one(rendered(OVERLAYS[0]), "Deployment", "endpoint")
    endpoint["spec"]["template"]["spec"]["containers"][0] |= change
    with pytest.raises(AssertionError, match=cause):
        kubectl(*STRICT, documents=[endpoint])


def test_the_pipelines_account_cannot_read_secrets_or_start_pods(kubectl):
    account = Settings().kfp_service_account
    kubectl("apply", "--filename=-", documents=[i for i in rendered("eks") if i["metadata"]["name"] == account])

    def may(*action):
        with suppress(AssertionError):  # "no" comes with exit status 1.
            return kubectl("auth", "can-i", *action, "-nkubeflow", f"--as=system:serviceaccount:kubeflow:{account}")

    until(lambda: may("get", "configmaps/kfp-launcher"))
    assert not [
        action for action in (("get", f"secrets/{SETTINGS}"), ("list", "secrets"), ("create", "pods")) if may(*action)
    ]


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_an_overlay_and_the_secrets_give_every_pod_what_it_asks_for(overlay, tmp_path):
    documents, made = rendered(overlay), make_secrets(copy_of_infra(tmp_path))
    assert "Secret" not in [item["kind"] for item in documents]
    names = {"configMapRef": [item["metadata"]["name"] for item in documents if item["kind"] == "ConfigMap"]}
    names["secretRef"] = [f"cxrflow-{name}" for name in made]
    containers = {}
    for kind, name in ("Deployment", "mlflow"), ("Deployment", "endpoint"), ("StatefulSet", "postgres"):
        (containers[name],) = one(documents, kind, name)["spec"]["template"]["spec"]["containers"]
        assert all(ref["name"] in names[key] for source in containers[name]["envFrom"] for key, ref in source.items())
        assert not one(documents, "ServiceAccount", name)["automountServiceAccountToken"]
    assert {containers[name]["image"].rpartition(":")[2] for name in ("mlflow", "endpoint")} == {__version__}

    (mlflow,) = (item["data"] for item in documents if "MLFLOW_SERVER_ALLOWED_HOSTS" in item.get("data", {}))
    (admitted,) = one(documents, "NetworkPolicy", "mlflow-from-pipeline")["spec"]["ingress"][0]["from"]
    uris = {variable["value"] for variable in containers["endpoint"]["env"]}
    for pod in compiled()[2].values():
        uris.add(
            pod_environment(pod, one(documents, "ConfigMap", SETTINGS)["data"], made["pipeline"])["MLFLOW_TRACKING_URI"]
        )
        assert pod["podMetadata"]["labels"] == admitted["podSelector"]["matchLabels"]
    assert {uri.removeprefix("http://") for uri in uris} <= set(mlflow["MLFLOW_SERVER_ALLOWED_HOSTS"].split(","))


def test_one_line_moves_the_runs_to_another_namespace(tmp_path):
    path = copy_of_infra(tmp_path) / "overlays/eks/kustomization.yaml"
    path.write_text(path.read_text().replace("namespace: kubeflow", "namespace: radiology"))
    before, after = json.dumps(rendered("eks")), json.dumps(rendered("eks", tmp_path / "infra"))
    assert before.count('"kubeflow"') == after.count('"radiology"') == 7
    assert '"kubeflow"' not in after


def test_secrets_are_random_private_and_never_replaced(tmp_path):
    infra = copy_of_infra(tmp_path / "one")
    made, other = make_secrets(infra), make_secrets(copy_of_infra(tmp_path / "two"), CXRFLOW_HASH_KEY="kept")
    equal = {name for account in made for name in made[account] if made[account][name] == other[account][name]}
    assert (equal, other["pipeline"]["CXRFLOW_HASH_KEY"]) == ({"MLFLOW_TRACKING_USERNAME"}, "kept")
    assert make_secrets(infra) == made
    assert {path.stat().st_mode & 0o077 for path in infra.glob("secrets/*")} == {0}


def test_compose_needs_the_secrets_stays_on_loopback_and_retrains_after_a_failure(tmp_path):
    need_programs("docker-compose")
    infra = copy_of_infra(tmp_path)
    command = ["docker-compose", "--file", infra / "compose.yaml", "config", "--format=json"]
    with pytest.raises(AssertionError, match="secrets"):
        shell(*command)
    make_secrets(infra)
    asked = {"RETRAIN": "covid --set a=[*];b", "RETRAIN_EVERY": "0.1s"}
    services = json.loads(shell(*command, env=os.environ | asked))["services"]
    assert [port["host_ip"] for service in services.values() for port in service.get("ports", ())] == ["127.0.0.1"] * 2
    assert all((ROOT / service["build"]["dockerfile"]).is_file() for service in services.values() if "build" in service)

    calls = write(tmp_path, {"cxrflow": '#!/bin/sh\necho "$@" >> calls; exit 1', "calls": ""}) / "calls"
    (tmp_path / "cxrflow").chmod(0o755)
    timer = [part.replace("$$", "$") for part in services["retrain"]["command"]]
    environment = services["retrain"]["environment"] | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    with subprocess.Popen(timer, cwd=tmp_path, env=environment) as loop:
        try:
            until(lambda: calls.read_text().count("run covid --set a=[*];b\n") >= 2)
        finally:
            loop.kill()


def test_the_scrape_configuration_is_valid():
    need_programs("promtool")
    assert "SUCCESS" in shell("promtool", "check", "config", "--syntax-only", ROOT / "infra/prometheus.yaml")
