import secrets
import subprocess
from contextlib import suppress

import pytest
import yaml

from tests.support.commands import ROOT, free_port, need_programs, shell, until
from tests.support.images import write
from tests.support.servers import Server


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    """Calls kubectl on a real API server, which has no node and no controller. `config` is the kubeconfig."""
    need_programs("etcd", "kube-apiserver", "kubectl", "openssl")
    folder, token, port = tmp_path_factory.mktemp("kubernetes"), secrets.token_hex(), free_port()
    cluster = {"server": f"https://127.0.0.1:{port}", "certificate-authority": str(folder / "apiserver.crt")}
    tokens = {"admin": token, "visitor": secrets.token_hex()}
    config = {
        "current-context": "admin",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": name, "user": {"token": tokens[name]}} for name in tokens],
        "contexts": [{"name": name, "context": {"cluster": "test", "user": name}} for name in tokens],
    }
    users = f"{token},admin,admin,system:masters\n{tokens['visitor']},visitor,visitor\n"
    write(folder, {"tokens.csv": users, "kubeconfig": yaml.safe_dump(config)})
    shell("openssl", "genrsa", "-out", folder / "accounts.key")
    etcd = ["etcd", f"--listen-peer-urls=http://127.0.0.1:{free_port()}", "--unsafe-no-fsync"]
    etcd += [f"--{kind}-client-urls=http://127.0.0.1:{{port}}" for kind in ("listen", "advertise")]
    api = ["kube-apiserver", "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", f"--secure-port={port}"]
    api += ["--endpoint-reconciler-type=none", "--cert-dir=.", "--token-auth-file=tokens.csv"]
    api += ["--service-account-key-file=accounts.key", "--service-account-signing-key-file=accounts.key"]
    api += ["--service-account-issuer=test", "--authorization-mode=RBAC", "--service-cluster-ip-range=10.0.0.0/24"]
    client = ["kubectl", "--kubeconfig=kubeconfig", "--cache-dir=cache"]

    def call(*arguments, documents=()):
        return shell(*client, *arguments, cwd=folder, input=yaml.safe_dump_all(documents))

    call.config = str(folder / "kubeconfig")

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
