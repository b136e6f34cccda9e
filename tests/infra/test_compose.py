"""What Compose makes of infra/compose.yaml, and the timers' script under a real shell. No container is started."""

import json
import os
import subprocess

import pytest

from tests.support.commands import ROOT, need_programs, shell
from tests.support.deployment import copy_of_infra, make_secrets
from tests.support.images import write

pytestmark = pytest.mark.servers


def configured(infra, **environment):
    need_programs("docker-compose")
    command = ["docker-compose", "--file", infra / "compose.yaml", "config", "--format=json"]
    return json.loads(shell(*command, env=os.environ | environment))["services"]


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    make_secrets(infra := copy_of_infra(tmp_path_factory.mktemp("compose")))
    return configured(infra, RETRAIN="covid --set a=[*];b", CXRFLOW_MODEL="chest")


def test_compose_needs_the_secrets(tmp_path):
    with pytest.raises(AssertionError, match="secrets"):
        configured(copy_of_infra(tmp_path))


def test_every_service_stays_on_loopback_and_has_a_health_check_and_a_limit_on_its_log(services):
    assert [port["host_ip"] for service in services.values() for port in service.get("ports", ())] == ["127.0.0.1"] * 2
    for service in services.values():
        assert service["healthcheck"]["test"]
        assert service["logging"]["options"]["max-size"]
        assert "build" not in service or (ROOT / service["build"]["dockerfile"]).is_file()


def test_the_endpoint_and_the_timers_share_the_record_and_its_key(services):
    seen = set()
    for service in map(services.get, ("endpoint", "monitor", "retrain")):
        settings, mounts = service["environment"], {mount["target"]: mount["source"] for mount in service["volumes"]}
        seen.add((mounts[settings["CXRFLOW_ANSWERS_REMOTE"]], settings["CXRFLOW_HASH_KEY"]))
    assert len(seen) == 1


def play(service, folder, statuses, **changes):
    """Each call of `cxrflow` ends with the next status. Returns the calls, and each pause with the health during it."""
    health = service["healthcheck"]["test"][1].replace("$$", "$")
    scripts = {
        "cxrflow": 'read -r status || { kill $PPID; exit; }; echo "$@" >> log; exit "$status"',
        "sleep": f'echo "$1 $({health} && echo healthy || echo unhealthy)" >> log',
    }
    write(folder, {name: f"#!/bin/sh\n{script}\n" for name, script in scripts.items()} | {"log": ""})
    for name in scripts:
        (folder / name).chmod(0o755)
    environment = service["environment"] | changes | {"PATH": f"{folder}:{os.environ['PATH']}", "TMPDIR": str(folder)}
    command = [part.replace("$$", "$") for part in service["command"]]
    answers = "".join(f"{status}\n" for status in statuses)
    subprocess.run(command, cwd=folder, env=environment, input=answers, text=True, timeout=60)
    lines = (folder / "log").read_text().splitlines()
    return set(lines[::2]), lines[1::2]


@pytest.mark.parametrize(
    ("name", "call", "interval"), [("retrain", "run covid --set a=[*];b", "7d"), ("monitor", "monitor chest", "1d")]
)
def test_a_timer_tries_again_soon_and_is_unhealthy_until_it_succeeds(services, tmp_path, name, call, interval):
    pauses = ["60 unhealthy", "120 unhealthy", f"{interval} healthy", "60 unhealthy"]
    assert play(services[name], tmp_path, [1, 1, 0, 1]) == ({call}, pauses)


def test_a_timers_pause_stops_growing_and_a_wrong_interval_runs_nothing(services, tmp_path):
    assert play(services["retrain"], tmp_path, [1] * 10)[1][-2:] == ["15360 unhealthy"] * 2
    assert play(services["retrain"], tmp_path, [0], EVERY="weekly") == (set(), [])
