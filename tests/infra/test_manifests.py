"""infra/ against a real Kubernetes API server and kustomize. Nothing is scheduled or started."""

import base64
import json
import os
from contextlib import suppress
from fnmatch import fnmatch

import pytest
import yaml

from cxrflow import __version__
from cxrflow.pipeline.placement import SETTINGS
from cxrflow.settings import Settings
from tests.support.commands import ROOT, need_programs, shell, until
from tests.support.deployment import compiled, copy_of_infra, make_secrets, one, pod_environment, rendered

pytestmark = pytest.mark.servers

OVERLAYS = sorted(path.name for path in (ROOT / "infra/overlays").iterdir())
STRICT = ["apply", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "--filename=-"]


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
    assert before.count('"kubeflow"') - 1 == after.count('"radiology"') == 9
    assert after.count('"kubeflow"') == after.count('"ml-pipeline-scheduledworkflow", "namespace": "kubeflow"') == 1


@pytest.mark.parametrize(
    ("url", "port"),
    [("https://s3.example", 443), ("http://s3.example:9000", 9000), ("https://10.1.2.3:8443/", 8443)],
)
def test_mlflow_and_the_endpoint_are_let_out_on_the_stores_port(tmp_path, url, port):
    path = copy_of_infra(tmp_path) / "overlays/standalone/kustomization.yaml"
    path.write_text(path.read_text().replace("https://s3.example", url))
    policy = one(rendered("standalone", tmp_path / "infra"), "NetworkPolicy", "to-object-store")["spec"]
    assert policy["podSelector"]["matchExpressions"][0]["values"] == ["mlflow", "endpoint"]
    assert [rule for rule in policy["egress"] if "to" not in rule] == [{"ports": [{"port": port}]}]


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_the_endpoint_and_the_pipeline_share_the_record_and_only_the_pipeline_reaches_the_xrays(overlay):
    settings = [item["data"] for item in rendered(overlay) if "CXRFLOW_ANSWERS_REMOTE" in item.get("data", {})]
    endpoint, pipeline = sorted(settings, key=lambda data: "CXRFLOW_DATA_REMOTE" in data)
    assert [name for name in pipeline if pipeline[name] != endpoint.get(name)] == [
        "CXRFLOW_DATA_REMOTE",
        "MLFLOW_TRACKING_URI",
    ]
    roles = yaml.safe_load((ROOT / "infra/eks/s3-access.yaml").read_text())["iam"]["podIdentityAssociations"]

    def rights(account, url):
        (role,) = (role for role in roles if role["serviceAccountName"] == account)
        bucket, _, key = f"{url}/part".removeprefix("s3://").partition("/")
        found = set()
        for statement in role["permissionPolicy"]["Statement"]:
            prefixes = statement.get("Condition", {}).get("StringLike", {}).get("s3:prefix", ["*"])
            for action in statement["Action"]:
                arn = f"arn:aws:s3:::{bucket}" + ("" if action == "s3:ListBucket" else f"/{key}")
                if any(fnmatch(arn, r) for r in statement["Resource"]) and any(fnmatch(key, p) for p in prefixes):
                    found.add(action)
        return found

    for account in "endpoint", SETTINGS:
        needed = {"s3:ListBucket", "s3:GetObject", "s3:PutObject", "s3:DeleteObject"}
        assert rights(account, endpoint["CXRFLOW_ANSWERS_REMOTE"]) >= needed
    for url in pipeline["CXRFLOW_DATA_REMOTE"], "s3://BUCKET/mlflow", "s3://BUCKET/answers-old":
        assert not rights("endpoint", url)


def test_secrets_are_random_private_and_never_replaced(tmp_path):
    infra = copy_of_infra(tmp_path / "one")
    made, other = make_secrets(infra), make_secrets(copy_of_infra(tmp_path / "two"), CXRFLOW_HASH_KEY="kept")
    equal = {name for account in made for name in made[account] if made[account][name] == other[account][name]}
    assert (equal, other["endpoint"]["CXRFLOW_HASH_KEY"]) == ({"MLFLOW_TRACKING_USERNAME"}, "kept")
    assert make_secrets(infra) == made
    assert {path.stat().st_mode & 0o077 for path in infra.glob("secrets/*")} == {0}


def test_the_endpoint_gets_the_pipelines_hash_key_also_in_secrets_that_were_made_without_it(tmp_path):
    made = make_secrets(infra := copy_of_infra(tmp_path))
    assert made["endpoint"]["CXRFLOW_HASH_KEY"] == made["pipeline"]["CXRFLOW_HASH_KEY"]
    path = infra / "secrets/endpoint.env"
    path.write_text(path.read_text().partition("\nCXRFLOW_HASH_KEY")[0])
    assert make_secrets(infra) == made


def test_the_secrets_can_be_applied_again(kubectl, tmp_path):
    made = make_secrets(infra := copy_of_infra(tmp_path))
    path = infra / "secrets/endpoint.env"
    kubectl("-ncxrflow", "create", "secret", "generic", "cxrflow-endpoint", f"--from-env-file={path}")
    for key in "second", "third":
        path.write_text(f"CXRFLOW_API_KEYS={key}\n")
        shell(infra / "apply-secrets.sh", env=os.environ | {"KUBECONFIG": kubectl.config, "HOME": str(tmp_path)})
    listed = json.loads(kubectl("get", "secrets", "--all-namespaces", "--output=json"))["items"]
    assert not [item for item in listed if "annotations" in item["metadata"]]
    held = {(item["metadata"]["namespace"], item["metadata"]["name"]): item["data"] for item in listed}
    assert base64.b64decode(held["cxrflow", "cxrflow-endpoint"]["CXRFLOW_API_KEYS"]) == b"third"
    assert (len(held), held["kubeflow", SETTINGS].keys()) == (4, made["pipeline"].keys())


def test_the_scrape_configuration_is_valid():
    need_programs("promtool")
    assert "SUCCESS" in shell("promtool", "check", "config", "--syntax-only", ROOT / "infra/prometheus.yaml")
