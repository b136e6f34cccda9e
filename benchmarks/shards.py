"""The compiled pipeline in containers, against an S3 server, at several numbers of shards.

python -m benchmarks.shards SCRATCH_FOLDER [--images 100000] [--shards 1 4 16] [--set KEY=VALUE]

It needs podman, SeaweedFS and the BUILD_FLAGS that the container tests need, and 15 GB for 100,000 images. Each
number of shards is a cold run. The last is followed by a run with 5% more images, as one shard. Pods run one after
another, so each has the machine to itself and the servers. Finished runs are kept: start it again to go on.
"""

import argparse
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cv2
import pandas as pd

from benchmarks.pods import IMAGES, MeasuredRun, counting_relay, s3_server_in
from benchmarks.scale import grow
from cxrflow.files import read_json, write_json
from cxrflow.object_store import CONNECTIONS, Prefix
from cxrflow.recipes.loading import load_recipe
from cxrflow.recipes.schema import Recipe
from cxrflow.steps.shards import JOBS
from cxrflow.training.networks import pretrained_weights, with_network
from cxrflow.training.networks.weights import obtained
from tests.support.commands import ROOT
from tests.support.servers import mlflow_server

RECIPE = """\
model: scale
classes: [opacity, clear]
sources: [{name: scale}]
preprocess: {size: 128}
network: {name: resnet18, precision: float32}
"""
REMOTE = "s3://xrays/data"
KEYS = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test"}
SECRETS = KEYS | dict.fromkeys(["MLFLOW_TRACKING_USERNAME", "MLFLOW_TRACKING_PASSWORD", "CXRFLOW_HASH_KEY"], "unused")
COPY_EVERY = 200
MANIFEST, ANSWERS = "**/manifest/manifest.parquet", "**/evaluation/predictions.csv"


def plant_copies(home: Path, count: int) -> None:
    """Smaller JPEGs, under other patients, so that the search has something to find."""
    folder = home / "data/scale"
    with (folder / "labels.csv").open("r+") as table:
        for line in table.read().splitlines()[1 : count + 1 : COPY_EVERY]:
            file, label, patient = line.split(",")
            cv2.imwrite(
                str(folder / f"copy-{file[:-4]}.jpg"), cv2.resize(cv2.imread(str(folder / file), 0), (110, 110))
            )
            table.write(f"copy-{file[:-4]}.jpg,{label},copy-{patient}\n")


def published(scratch: Path, count: int) -> list[str]:
    """The version of `count` images, and that with 5% more."""
    if not (kept := scratch / "versions.json").exists():
        shutil.rmtree(home := scratch / "workspace", ignore_errors=True)
        versions = []
        for numbers in range(count), range(count, count + count // 20):
            grow(home, numbers)
            if not versions:
                plant_copies(home, count)
            command = [sys.executable, "-m", "cxrflow", "data", "publish", "--json"]
            environment = os.environ | {"CXRFLOW_HOME": str(home), "CXRFLOW_DATA_REMOTE": REMOTE}
            versions.append(json.loads(subprocess.check_output(command, env=environment))["version"])
        write_json(kept, versions)
        shutil.rmtree(home)
    return list(read_json(kept))


def with_weights_in(scratch: Path, recipe: Recipe) -> Recipe:
    """As an image with its weights built in has them, so that no pod's time is the hub's."""
    if not (weights := pretrained_weights(recipe)):
        return recipe
    if not (folder := scratch / "shared/weights").exists():
        with obtained(weights) as found:
            shutil.copytree(found, folder)
    return with_network(recipe, weights=str(folder))


def forget_runs() -> None:
    remote = Prefix.open(REMOTE)
    with ThreadPoolExecutor(CONNECTIONS) as pool:
        list(
            pool.map(remote.delete, [name for start in ("cache/", "splits/", "runs/") for name in remote.names(start)])
        )


@contextmanager
def servers(scratch: Path) -> Iterator[tuple[Path, dict[str, str], list[int]]]:
    """A folder, the pods' settings with an empty MLflow, and the count of bytes that the S3 server sends them."""
    with (
        tempfile.TemporaryDirectory(dir=scratch) as folder,
        mlflow_server(Path(folder)) as mlflow,
        counting_relay(os.environ["AWS_ENDPOINT_URL"]) as (url, sent),
    ):
        store = {"AWS_ENDPOINT_URL": url, "AWS_DEFAULT_REGION": "us-east-1", "CXRFLOW_DATA_REMOTE": REMOTE}
        yield Path(folder), store | {"MLFLOW_TRACKING_URI": mlflow.url}, sent


def measure(scratch: Path, name: str, recipe: Recipe, version: str, shards: int) -> None:
    with servers(scratch) as (folder, settings, sent):
        run = MeasuredRun(name, scratch=folder, shared=scratch / "shared", sent=sent)
        run.play(recipe, folder / "artifacts", settings, SECRETS, version, shards)
        (scratch / f"{name}.log").write_text(run.log)
        if not run.succeeded:
            raise SystemExit(f"the run failed: see {scratch / name}.log")
        manifest, answers = (next(folder.glob(f"artifacts/*/{path}")) for path in (MANIFEST, ANSWERS))
        copies = int(pd.read_parquet(manifest)["left_out"].eq("duplicate").sum())
        digests = [hashlib.sha256(path.read_bytes()).hexdigest() for path in (manifest, answers)]
        write_json(scratch / f"{name}.json", {"pods": run.pods, "digests": digests, "copies": copies})


def report(cold: dict[int, dict[str, Any]], week: dict[str, Any]) -> bool:
    """Returns whether every cold run gave the same manifest and answers."""
    runs = {f"{count} shard{'s' * (count > 1)}": pd.DataFrame(run["pods"]) for count, run in cold.items()}
    runs["5% more, 1 shard"] = pd.DataFrame(week["pods"])
    largest = {name: pods.groupby("task", sort=False).max() for name, pods in runs.items()}
    print("Seconds / GB of memory / MB of disk / MB fetched. For a job, each is the most of any of its shards.\n")
    print(f"| Pod | {' | '.join(runs)} |\n|---|{'---|' * len(runs)}")
    for task in (first := next(iter(largest.values()))).index:
        cells = (
            "{seconds:,.0f} / {memory:.2f} / {disk:,.0f} / {fetched:,.0f}".format(**pods.loc[task])
            if task in pods.index
            else ""
            for pods in largest.values()
        )
        print(f"| {task} | {' | '.join(cells)} |")

    fewest, *more = cold
    print(f"\nA shard against its even share of {next(iter(runs))}, in time / in bytes fetched (the aim is 1.25):\n")
    print(f"| Job | {' | '.join(list(runs)[1:-1])} |\n|---|{'---|' * len(more)}")
    for job in first.index.intersection(JOBS):
        ratios = (
            pods.loc[job] / first.loc[job] * count / fewest
            for count, pods in zip(more, list(largest.values())[1:-1], strict=True)
        )
        print(f"| {job} | {' | '.join('{seconds:.2f} / {fetched:.2f}'.format(**ratio) for ratio in ratios)} |")

    print("\n| Run | Shards, s in all | Other pods, s | Their share | If all shards ran at once, s | Most memory, GB |")
    print("|---|---|---|---|---|---|")
    for name, pods in runs.items():
        spread, whole = pods.loc[pods["task"].isin(JOBS), "seconds"].sum(), pods["seconds"].sum()
        cells = (
            f"{spread:,.0f}",
            f"{whole - spread:,.0f}",
            f"{1 - spread / whole:.0%}",
            f"{largest[name]['seconds'].sum():,.0f}",
        )
        print(f"| {name} | {' | '.join(cells)} | {pods['memory'].max():.2f} |")
    same = len({tuple(run["digests"]) for run in cold.values()}) == 1
    verdict = "the same, byte for byte" if same else "NOT THE SAME"
    print(f"\nThe cold runs' manifests, with {cold[fewest]['copies']:,} copies found, and their answers are {verdict}.")
    return same


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--images", type=int, default=100_000)
    parser.add_argument("--shards", type=int, nargs="+", default=[1, 4, 16])
    parser.add_argument(
        "--set", action="append", default=[], help="changes the recipe, such as network.name=dinov2-small"
    )
    asked = parser.parse_args()
    warnings.filterwarnings("ignore", ".*no effect in the current local runner")
    scratch, counts = asked.scratch.resolve(), sorted(set(asked.shards))
    (scratch / "shared").mkdir(parents=True, exist_ok=True)
    if not (setup := scratch / "setup.json").exists():
        write_json(setup, [asked.images, asked.set])
    if read_json(setup) != [asked.images, asked.set]:
        raise SystemExit(f"{scratch} holds runs with other --images or --set: name another folder")

    left = [count for count in counts if not (scratch / f"cold-{count}.json").exists()]
    if not (week := scratch / "week.json").exists():
        left = left or counts[-1:]  # A week that was cut short has changed the cache that it starts from.
    if left:
        subprocess.run(
            ["make", "image-steps", "ENGINE=podman", f"REGISTRY={IMAGES}"], cwd=ROOT, check=True, stdout=sys.stderr
        )
        (scratch / "scale.yaml").write_text(RECIPE)
        recipe = with_weights_in(scratch, load_recipe(str(scratch / "scale.yaml"), changes=asked.set))
        os.environ.update(KEYS, AWS_EC2_METADATA_DISABLED="true", AWS_DEFAULT_REGION="us-east-1")
        with s3_server_in(scratch / "s3"):
            first, second = published(scratch, asked.images)
            for count in left:
                forget_runs()
                measure(scratch, f"cold-{count}", recipe, first, count)
            if not week.exists():
                measure(scratch, "week", recipe, second, 1)
    sys.exit(not report({count: read_json(scratch / f"cold-{count}.json") for count in counts}, read_json(week)))


if __name__ == "__main__":
    main()
