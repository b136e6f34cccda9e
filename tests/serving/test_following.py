import shutil
import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from cxrflow.registry.connection import connect
from cxrflow.registry.promotion import promote, rollback
from tests.support.commands import free_port, is_alive, until
from tests.support.images import write, xray
from tests.support.models import add_version, altered, reordered, set_champion
from tests.support.servers import endpoint, metric, served

SICK = xray(900, opacity=True)


def test_the_life_of_an_endpoint(remote, mlflow, bundle, predictor, tmp_path):
    expected = predictor.predict(SICK)["probabilities"]

    def move(number):
        set_champion(remote, "m", number)
        until(lambda: all(served(server).get("version") == number for _ in range(6)))

    def refused(folder, **tags):
        number = add_version(remote, "m", folder, **tags).number
        set_champion(remote, "m", number)
        refusal = until(lambda: (found := served(server)["refused"]) and found["version"] == number and found)
        assert served(server)["version"] == 1
        until(lambda: metric(server, f'cxrflow_champion_refused{{reason="{refusal["reason"]}"}}') == 1)
        assert refusal["message"][:20] in server.log.read_text()
        return refusal

    with endpoint(tmp_path, "m", mlflow.url, probe="/livez") as server:
        until(lambda: "cxrflow promote m VERSION" in server.client.get("/readyz").text)
        assert server.client.get("/readyz").status_code == 503
        assert server.client.post("/predict", content=SICK).json()["error"]["code"] == "no_champion"

        add_version(remote, "m", bundle)
        add_version(remote, "m", reordered(bundle, tmp_path / "reordered"))
        move(1)
        stop = threading.Event()

        def load():
            seen = set()
            for _ in range(5000):
                answer = server.client.post("/predict", content=SICK).raise_for_status().json()
                assert (answer["label"], answer["probabilities"]) == ("opacity", pytest.approx(expected, abs=1e-5))
                seen.add((answer["model"]["version"], next(iter(answer["probabilities"]))))
                if stop.wait(0.01):
                    break
            return seen

        with ThreadPoolExecutor(2) as pool:
            jobs = [pool.submit(load) for _ in range(2)]
            try:
                move(2), move(1)
            finally:
                stop.set()
        assert set.union(*(job.result() for job in jobs)) == {(1, "opacity"), (2, "clear")}
        assert metric(server, "cxrflow_swaps_total") == 2

        assert "golden" in refused(altered(bundle, tmp_path / "wrong", golden=[[0, 0]] * 4))["message"]
        assert refused(altered(bundle, tmp_path / "classes", classes=["a", "b"]))["reason"] == "changes_classes"
        assert refused(bundle, gate="failed")["reason"] == "failed_gate"
        with connect(remote) as client:
            client.set_model_version_tag("m", "5", "override", "true")
        move(5)
        assert server.client.post("/predict", content=SICK).json()["model"]["gate"] == "failed"
        with connect(remote) as client:
            client.delete_model_version_tag("m", "5", "override")
            until(lambda: served(server)["version"] == 1)
            client.set_model_version_tag("m", "5", "override", "Yes")
        move(5)

        # SIGTERM while a request is half sent.
        with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
            connection.sendall(f"POST /predict HTTP/1.1\r\nHost: x\r\nContent-Length: {len(SICK)}\r\n\r\n".encode())
            served(server)
            workers = psutil.Process(server.process.pid).children(recursive=True)
            server.process.send_signal(signal.SIGTERM)
            time.sleep(1.5)
            connection.sendall(SICK)
            assert connection.recv(100).startswith(b"HTTP/1.1 200")
        assert server.process.wait(60) == 0
        assert not psutil.wait_procs(workers, 30)[1]

    with endpoint(tmp_path, "m", f"http://127.0.0.1:{free_port()}") as server:
        assert (served(server)["version"], served(server)["registry_reachable"]) == (5, False)


def test_a_new_endpoint_serves_the_last_good_champion_while_the_present_one_is_refused(
    remote, mlflow, bundle, tmp_path
):
    for gate in "passed", "passed", "failed":
        add_version(remote, "kept", bundle, gate=gate)
    promote(remote, "kept", 1)
    set_champion(remote, "kept", 3)
    with endpoint(tmp_path, "kept", mlflow.url) as server:
        assert (served(server)["version"], served(server)["refused"]["version"]) == (1, 3)


def test_endpoints_keep_the_record_and_agree_on_what_to_serve(tracked, bundle):
    """The alias moves in a registry that has no server of ours to see it."""
    for gate in "passed", "passed", "failed", "passed":
        add_version(tracked, "m", bundle, gate=gate)
    promote(tracked, "m", 1)
    write(tracked.state, {"serving/m@champion/served.json": ""})

    def move(number, expected):
        set_champion(tracked, "m", number)
        until(lambda: (served(old)["version"], bool(served(old)["refused"])) == (expected, number != expected))

    with endpoint(tracked.root, "m", "") as old:
        move(2, 2), move(3, 2)
        old.client.post("/predict", content=SICK).raise_for_status()
        shutil.rmtree(tracked.state / "serving")
        with endpoint(tracked.root, "m", "") as new:
            assert served(new)["version"] == 2
            for _ in range(2):
                new.client.post("/predict", content=SICK).raise_for_status()
            assert [metric(server, "cxrflow_answers_total") for server in (old, new)] == [1, 2]
            workers = psutil.Process(new.process.pid).children(recursive=True)
            new.process.kill()
            until(lambda: not any(map(is_alive, workers)), 20)
        move(4, 4)
        with connect(tracked) as client:
            until(lambda: client.get_registered_model("m").tags["served"] == "version 4")
        assert rollback(tracked, "m") == 2


def test_a_pinned_version_behind_api_keys(remote, mlflow, bundle, tmp_path):
    add_version(remote, "pinned", bundle)
    set_champion(remote, "pinned", add_version(remote, "pinned", bundle).number)
    with endpoint(tmp_path, "pinned/1", mlflow.url, CXRFLOW_API_KEYS="first, second") as server:
        for sent, cause in {None: "no API key", "Bearer firs": "key is wrong", "Basic first": "word Bearer"}.items():
            for route in "/predict", "/predict/batch", "/explain", "/feedback":
                reply = server.client.post(route, content=SICK, headers={"Authorization": sent} if sent else {})
                assert (reply.status_code, cause in reply.text) == (401, True)
        assert [server.client.get(path).status_code for path in ("/livez", "/readyz", "/", "/model", "/metrics")] == [
            *(200, 200, 200, 401, 401)
        ]
        answer = server.client.post("/predict", content=SICK, headers={"Authorization": "Bearer second"}).json()
        assert answer["model"]["version"] == 1
