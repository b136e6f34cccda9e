"""`predict` and `explain`, as whole commands."""

from benchmarks.speed.bench import BASELINE, CXRFLOW, NETWORKS, Bench, report

FILES = 2000


def _compare(bench: Bench, work: str, ours: list[object], theirs: list[object]) -> None:
    seconds = bench.interleaved(lambda: bench.run(*CXRFLOW, *ours)[0], lambda: bench.run(*BASELINE, *theirs)[0])
    report(work, *seconds, "s", 3)


def predict(bench: Bench, kind: str, suffix: str) -> None:
    folder = bench.folder_of("predict", bench.inputs()[kind], FILES, suffix)
    for network in NETWORKS:
        work = f"`predict`, {FILES:,} files: {bench.model(network)}; {kind}"
        _compare(bench, work, ["predict", network, folder, "--csv"], ["predict", network, folder])


def rise(bench: Bench) -> None:
    file = bench.inputs()["small PNG"][0]
    for network in NETWORKS:
        ours = ["explain", network, file, "--output", bench.home / "saliency.png"]
        _compare(bench, f"`explain`, 1,000 masks: {bench.model(network)}", ours, ["rise", network, file])
