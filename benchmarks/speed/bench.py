"""What the rows share: a workspace with a model of each network, the inputs, and timing a command."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from cxrflow.errors import ImageError
from cxrflow.home import Home
from cxrflow.imaging.decode import decode
from cxrflow.registry.bundles import load_bundle
from cxrflow.registry.versions import Reference, find

NETWORKS = ("cnn9", "densenet121")
CXRFLOW = (sys.executable, "-m", "cxrflow")
BASELINE = (sys.executable, "-m", "benchmarks.speed.baselines")
FULL_SIZE = 1_000_000  # Pixels, at least.


@dataclass(frozen=True)
class Bench:
    data: Path
    home: Path
    rounds: int

    def run(self, *command: object, home: Path | None = None) -> tuple[float, str]:
        """The seconds that it took, and its output."""
        environment = {**os.environ, "CXRFLOW_HOME": str(home or self.home)}
        began = time.monotonic()
        done = subprocess.run(list(map(str, command)), env=environment, capture_output=True, text=True)
        with (self.home / "commands.log").open("a") as log:  # With the seconds of each step of a run.
            log.write(done.stderr)
        if done.returncode:
            sys.exit(done.stderr)
        return time.monotonic() - began, done.stdout

    def interleaved(self, *trials: Callable[[], float]) -> list[float]:
        """The median of each."""
        rounds = [[trial() for trial in trials] for _ in range(self.rounds)]
        return [statistics.median(values) for values in zip(*rounds, strict=True)]

    def model(self, network: str) -> str:
        """The first paper's recipe with this network, and the precision that its rule chose. Trained only once."""
        workspace = Home.open(self.home)
        if not (workspace.data / "radiography").exists():
            self.run(*CXRFLOW, "data", "add", self.data / "radiography")
        if not find(workspace, Reference(network)):
            changes = [
                f"--set={change}" for change in (f"model={network}", f"network.name={network}", "train.epochs=2")
            ]
            self.run(*CXRFLOW, "run", "covid-cnn9", "--source", "radiography", *changes)
            self.run(*CXRFLOW, "promote", network, 1, "--force")
        return f"{network}, {load_bundle(workspace, find(workspace, Reference(network))).precision}"

    def inputs(self) -> dict[str, list[Path]]:
        """Only files that the models take: a refusal would be quicker than an answer."""
        self.model(NETWORKS[0])
        workspace = Home.open(self.home)
        predictor = load_bundle(workspace, find(workspace, Reference(NETWORKS[0])))

        def large(folder: str, mark: bytes) -> list[Path]:
            found = []
            for path in sorted((self.data / folder).rglob("*.*")):
                if mark in (data := path.read_bytes())[:132]:
                    try:
                        predictor.admit(data)
                    except ImageError:
                        continue
                    found += [path] * ((image := decode(data)).width * image.height >= FULL_SIZE)
            return found

        return {
            "small PNG": sorted((self.data / "nih" / "images").glob("*.png"))[:32],
            "full-size JPEG": large("fullsize", b"\xff\xd8\xff"),
            "full-size PNG": large("fullsize", b"\x89PNG"),
            "full-size DICOM": large("dicom/chest", b"DICM"),
        }

    def folder_of(self, name: str, files: Sequence[Path], count: int, suffix: str) -> Path:
        """`count` links to `files`, in turn. Nothing on either side caches an answer."""
        folder = self.home / "inputs" / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        for at in range(count):
            (folder / f"{at}{suffix}").symlink_to(files[at % len(files)].resolve())
        return folder


def report(work: str, ours: float, theirs: float, unit: str, target: float | None) -> None:
    ratio = ours / theirs if unit == "a second" else theirs / ours
    aim = f"{target:g}{'' if ratio >= target else ', missed'}" if target else ""
    print(f"| {work} | {ours:.1f} {unit} | {theirs:.1f} | {ratio:.2f} | {aim} |", flush=True)
