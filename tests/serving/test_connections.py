"""Callers who stall, hang up or break off must not cost the others their answers."""

import asyncio
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from types import SimpleNamespace

import pytest
import uvicorn

from cxrflow.serving import answers, capacity, connections, routes
from cxrflow.serving.refusals import RequestError
from tests.support.commands import until
from tests.support.images import xray
from tests.support.servers import metric

SICK = xray(900, opacity=True)


def post(server, route, body, length=None):
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=30)
    connection.sendall(f"POST {route} HTTP/1.1\r\nHost: x\r\nContent-Length: {length or len(body)}\r\n\r\n".encode())
    connection.sendall(body)
    return connection


def test_stalled_uploads_give_up_their_memory(service):
    with ExitStack() as stack:
        stalled = [stack.enter_context(post(service, "/predict", bytes(2**26), 2**26 + 1)) for _ in range(8)]
        time.sleep(0.3)
        assert service.client.post("/predict", content=SICK).json()["label"] == "opacity"
        assert stalled[0].recv(100).startswith(b"HTTP/1.1 503")


def test_a_batch_that_is_cut_off_gets_no_answer(service):
    part = b'--b\r\nContent-Disposition: form-data; name="image"; filename="x"\r\n\r\n' + SICK + b"\r\n"
    whole, headers = 3 * part + b"--b--\r\n", {"Content-Type": "multipart/form-data; boundary=b"}
    assert len(service.client.post("/predict/batch", content=whole, headers=headers).json()) == 3
    for cut in len(whole) - 500, 2 * len(part) + 20, 2 * len(part) + 5:
        reply = service.client.post("/predict/batch", content=whole[:cut], headers=headers)
        assert (reply.status_code, "cut off" in reply.text) == (400, True)


def test_work_stops_for_a_caller_who_has_gone(service):
    series = 'cxrflow_requests_total{route="/explain",status="499"}'
    before = metric(service, series)
    for gone in 1, 2, 3:
        with post(service, "/explain", SICK):
            time.sleep(0.05)
        until(lambda gone=gone: metric(service, series) == before + gone, 10)


def test_an_explanation_ends_at_the_next_mask_once_its_caller_has_gone(predictor, workspace, monkeypatch):
    from cxrflow.model_version import Version
    from cxrflow.serving.recorder import Recorder

    call = answers.Call(SimpleNamespace(version=Version("m", 1, "", "", {}, 0), predictor=predictor))
    scorer, scored = predictor.scorer, []

    def counting(*arguments):
        scored.append(1)
        call.gone = len(scored) >= 5
        return scorer(*arguments)

    monkeypatch.setattr(predictor, "scorer", counting)
    with pytest.raises(answers.AbandonedError):
        answers.Answerer(Recorder(workspace, "m"), None).explain(call, SICK)
    assert len(scored) == 5


def test_a_worker_is_not_ready_while_every_thread_is_held_up(monkeypatch):
    monkeypatch.setattr(capacity, "STUCK_SECONDS", 0.05)
    answerer = answers.Answerer(None, None)
    monkeypatch.setattr(answerer, "_answer", lambda *_: time.sleep(0.6) or 1 / 0)
    served = routes.Routes(SimpleNamespace(served=True), None, answerer, None)
    with ThreadPoolExecutor(routes.THREADS) as pool:
        for _ in range(routes.THREADS):
            assert asyncio.run(served.readyz(None)).status_code == 200
            pool.submit(answerer.predict, answers.Call(None), b"")
        time.sleep(0.2)
        with pytest.raises(RequestError, match="held up"):
            asyncio.run(served.readyz(None))
    assert asyncio.run(served.readyz(None)).status_code == 200


@pytest.fixture
def slow_app(monkeypatch):
    """The endpoint's protocol under uvicorn, with short limits, before an app that takes longer than they are."""
    monkeypatch.setattr(connections, "HEADER_SECONDS", 0.5)
    monkeypatch.setattr(connections.Connection, "most_waiting", 20)

    async def app(scope, receive, send):
        await asyncio.sleep(1)
        await send({"type": "http.response.start", "status": 204})
        await send({"type": "http.response.body"})

    server = uvicorn.Server(uvicorn.Config(app, http=connections.Connection, lifespan="off", log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as pool:
        pool.submit(server.run, [listener])
        until(lambda: server.started)
        yield listener.getsockname()
        server.should_exit = True


def is_closed(connection):
    with suppress(ConnectionResetError):
        return connection.recv(1) == b""
    return True


def test_connections_without_a_request_are_closed_and_a_slow_answer_is_not(slow_app):
    with ExitStack() as stack:
        silent, half, whole = (stack.enter_context(socket.create_connection(slow_app, 4)) for _ in range(3))
        half.sendall(b"GET / HTTP/1.1\r\nHo")
        whole.sendall(b"GET / HTTP/1.1\r\nHost: x\r\n\r\n")
        assert whole.recv(1000).startswith(b"HTTP/1.1 204")
        whole.sendall(b"GET / HT")
        assert all(map(is_closed, (silent, half, whole)))


def test_the_longest_waiting_connection_makes_way(slow_app, monkeypatch):
    monkeypatch.setattr(connections, "HEADER_SECONDS", 60)
    with ExitStack() as stack:
        crowd = [stack.enter_context(socket.create_connection(slow_app, 4)) for _ in range(30)]
        assert all(map(is_closed, crowd[:10]))
        crowd[10].sendall(b"GET / HTTP/1.1\r\nHost: x\r\n\r\n")
        assert crowd[10].recv(100).startswith(b"HTTP/1.1 204")


@pytest.mark.servers
def test_the_real_endpoint_closes_a_silent_connection(service):
    with socket.create_connection(("127.0.0.1", service.port), connections.HEADER_SECONDS + 10) as silent:
        assert is_closed(silent)
