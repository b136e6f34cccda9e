"""The pods that plan a job and that do a shard of it.

All that passes between them through Kubeflow is the list of the shards' names. What each has to do lies in the cache,
where `data forget` reaches it, and so does what each has done: the step after a loop only has to wait for it.
"""

import uuid
from importlib import import_module
from pathlib import Path

from cxrflow import progress
from cxrflow.data.storage.publishing import open_remote
from cxrflow.errors import CxrflowError
from cxrflow.home import Home
from cxrflow.pipeline.blocks import FOLDER, noting
from cxrflow.pipeline.caches import carried
from cxrflow.pipeline.own_networks import fetched
from cxrflow.pipeline.pods import Record, require_settings
from cxrflow.recipes.schema import Recipe
from cxrflow.steps.shards import Work

FORMAT = 1
MOST_SHARDS = 500  # Argo keeps the state of every pod of a run in one Kubernetes object.


def plan_in_pod(home: Home, job: str, recipe: Recipe, shards: int, at_once: int, **inputs: Path | str) -> list[str]:
    """Returns the shards' names. There are none if the step after them may as well do the work."""
    if not 0 <= shards <= MOST_SHARDS:
        raise CxrflowError(f"shards is {shards}: give up to {MOST_SHARDS}, or 0 to go by the number of new images")
    remote = open_remote(home)
    require_settings(home)
    if "data_version" in inputs:
        inputs["data_version"] = Record(home, remote).data_version(str(inputs["data_version"]))
    recipe = fetched(home, recipe) if job in ("scan", "embed") else recipe
    with carried(home.cache, remote):
        work: Work = import_module(f"cxrflow.steps.shards.{job}").plan(home, recipe, **inputs)
        if shares := work.divided(shards, at_once):
            work.prepare()
    names = []
    with noting("not every shard was planned"):
        for number, share in enumerate(shares, 1):
            name = f"{job}-{number}-of-{len(shares)}-{uuid.uuid4().hex}"
            remote.write_record(_plan(name), {"format": FORMAT, "images": share.images, "about": share.about})
            names.append(name)
    print(f"{job}: {len(work.hashes):,} images, in {len(names)} shards")
    return names


def work_in_pod(home: Home, job: str, recipe: Recipe, shard: str, **inputs: Path) -> str:
    """Safe to repeat: a second attempt passes over what the first has put in the cache."""
    remote = open_remote(home)
    if not (planned := remote.read_record(_plan(shard), FORMAT)):
        progress.note("this shard has been done, or the cache has been cleared: the next step does what is left")
        return f"{job}: 0 images"
    share = Work(planned["images"], planned["about"])
    hashes, recipe = share.hashes, fetched(home, recipe) if job == "embed" else recipe
    with carried(home.cache, remote, None if job == "search" else (hashes[0], hashes[-1])):  # A copy can lie anywhere.
        import_module(f"cxrflow.steps.shards.{job}").work(home, recipe, share, **inputs)
    remote.delete(_plan(shard))
    return f"{job}: {len(hashes):,} images"


def _plan(shard: str) -> str:
    return f"{FOLDER}plans/{shard}.json"
