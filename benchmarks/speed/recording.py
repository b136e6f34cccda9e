"""What the record of answers and the shadow cost an endpoint. The callers share the machine with the servers.

    python -m benchmarks.speed.recording DATA WORKSPACE MODEL

MODEL has a champion and a challenger in WORKSPACE.
"""

import argparse
import statistics
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import httpx
import psutil

from benchmarks.speed.bench import CXRFLOW, Bench
from benchmarks.speed.endpoint import LOADED, LONE, call, start, throughput

PAUSE = 0.02  # A lone caller's next request then arrives while the challenger is at work.


def wait_until_idle() -> None:
    """The shadow's backlog must not slow whatever is timed next."""
    while psutil.cpu_percent(0.3) > 15:
        pass


def median_wait(port: int, bodies: list[bytes], pause: float) -> float:
    waits = []
    for body in bodies:
        waits += call(port, "/predict", [body])
        time.sleep(pause)
    wait_until_idle()
    return 1000 * statistics.median(waits)


def measure(bench: Bench, model: str) -> None:
    inputs = {
        "small PNG": sorted((bench.data / "nih" / "images").glob("*.png"))[:LOADED],
        "DICOM": sorted(path for path in (bench.data / "dicom" / "chest").rglob("*") if path.is_file()),
    }
    with ExitStack() as servers:
        serve = partial(start, servers, bench.home, "/readyz", *CXRFLOW, "serve", model, "--port")
        unrecorded, recorded, shadowed = serve(CXRFLOW_ANSWERS_DAYS="0"), serve(), serve(CXRFLOW_SHADOW="true")
        while not httpx.get(f"http://127.0.0.1:{shadowed}/model", trust_env=False).json()["shadow"]:
            time.sleep(0.5)
        print("| Input | Work | Without | With | Cost |\n|---|---|---|---|---|")
        for kind, files in inputs.items():
            uploads = [path.read_bytes() for path in files]
            ask = partial(httpx.post, f"http://127.0.0.1:{recorded}/predict", trust_env=False, timeout=60)
            answered = [upload for upload in uploads if ask(content=upload).is_success]
            bodies = [answered[at % len(answered)] for at in range(LOADED)]
            throughput(unrecorded, "/predict", bodies)
            off, on = bench.interleaved(
                *(partial(throughput, port, "/predict", bodies) for port in (unrecorded, recorded))
            )
            print(f"| {kind} | The record: requests a second | {off:.1f} | {on:.1f} | {1 - on / off:.1%} |", flush=True)
            for title, pause in ("without a pause", 0), (f"{1000 * PAUSE:.0f} ms apart", PAUSE):
                trials = (partial(median_wait, port, bodies[: LONE // 2], pause) for port in (recorded, shadowed))
                off, on = bench.interleaved(*trials)
                work = f"The shadow: median wait in ms, {title}"
                print(f"| {kind} | {work} | {off:.1f} | {on:.1f} | {on / off - 1:.1%} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("model")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    measure(Bench(arguments.data.resolve(), arguments.workspace.resolve(), arguments.rounds), arguments.model)
