"""Forgetting a patient: every version is made again without them, and then what held them is deleted.

Each step can be repeated. A journal of hashes lets a second attempt finish once the first has deleted the evidence.
"""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydantic import BaseModel

from cxrflow.data.cache.pixels import content_hash
from cxrflow.data.forgetting import remote, traces
from cxrflow.data.forgetting.search import Patient, search
from cxrflow.data.forgetting.sources import Erasure, erasure_of
from cxrflow.data.outcomes import Forgetting
from cxrflow.data.sources.files import SourceFiles, by_source
from cxrflow.data.storage import history, versions
from cxrflow.data.storage.forgotten import Forgotten, marks_of
from cxrflow.data.storage.repository import Repository, open_repository
from cxrflow.errors import CxrflowError, UsageError
from cxrflow.files import require_format, write_text
from cxrflow.home import Home
from cxrflow.imaging.details import identifier

FORMAT = 1
BEYOND = "the folders that were added, other workspaces, backups, and what a bucket or Kubeflow keeps by itself"

# From the patient and their image files, to the number of their rows in tables that are kept apart from the data.
Elsewhere = Callable[[Patient, list[Path]], dict[str, int]]


class _Journal(BaseModel, frozen=True):
    format: int = FORMAT
    images: set[str] = set()
    objects: set[str] = set()


@dataclass
class _Plan:
    replaced: dict[str, str] = field(default_factory=dict)  # Each version, and what is left of it.
    dropped: set[str] = field(default_factory=set)  # Objects that some version loses,
    kept: set[str] = field(default_factory=set)  # and those that some version keeps.
    files: set[str] = field(default_factory=set)
    rows: dict[str, int] = field(default_factory=dict)
    mentions: set[str] = field(default_factory=set)


def forget(
    home: Home, typed: str, source: str | None, erase: bool, elsewhere: Elsewhere = lambda *_: {}
) -> tuple[Forgetting, Patient]:
    """The result names no models yet. `elsewhere` is called first, while the patient's images are still there."""
    if not (wanted := identifier(typed)):
        raise UsageError(f"'{typed}' stands for an unknown patient, and is no id")
    (mark,) = marks_of(home, [name := f"patient {wanted}"])
    path = home.state / "forgetting" / f"{content_hash(f'{mark} {source}'.encode())}.json"
    journal = _Journal.model_validate_json(path.read_bytes()) if path.exists() else _Journal()
    require_format("the unfinished `data forget`", journal.format, FORMAT)
    present, unreached = versions.snapshot(home), []
    with open_repository(home) as repository:
        try:
            on_remote = remote.fetch_versions(repository)
        except CxrflowError as error:
            on_remote, unreached = set(), [f"the remote: {error}"]
        patient = search(_distinct(repository), typed, source, journal.images, home.cache, home.hash_key())
        plan = _plan(repository, patient, erase)
        images = [path for path in map(repository.path, sorted(patient.images)) if path.exists()]
    reports = elsewhere(patient, images) | traces.erase_from_reports(home, patient, plan.files, erase=False)
    if not (plan.replaced or reports or path.exists() or mark in Forgotten.read(home).marks):
        raise CxrflowError(
            f"no version holds a patient {typed}" + "".join(f"; not reached: {why}" for why in unreached)
        )

    if erase:
        doomed = (journal.objects | plan.dropped) - plan.kept
        write_text(path, _Journal(images=patient.images, objects=doomed).model_dump_json())
        Forgotten.read(home).add(home, [name, *patient.images], plan.replaced)
        if present and present in plan.replaced:
            versions.restore(home, plan.replaced[present])
        history.replace_in_history(home, plan.replaced)
        traces.erase_from_reports(home, patient, plan.files, erase=True)
        traces.erase_traces(home, patient, plan.files, plan.kept)
        unreached += _delete(home, patient, doomed, on_remote)
        if not unreached:
            path.unlink()
    mentioned = [
        f"{file} has the id in it, and stays: edit or remove it, at its origin too" for file in sorted(plan.mentions)
    ]
    done = Forgetting(
        patient=typed,
        erased=erase,
        files=sorted(plan.files),
        rows=plan.rows | reports,
        versions=sorted(plan.replaced),
        other_patients=sorted(name.removeprefix("/") for name in patient.others),
        models=[],
        not_reached=[*unreached, *mentioned, BEYOND],
        finished=erase and not unreached,
    )
    return done, patient


def _sources(repository: Repository, listing: dict[str, str]) -> Iterator[tuple[str, SourceFiles]]:
    """Each with a name for its content."""
    for source in by_source(repository.home.data, listing, repository.path).values():
        yield content_hash(repr([source.name, source.files]).encode()), source


def _readable(repository: Repository, source: SourceFiles) -> SourceFiles:
    return replace(source, files={file: key for file, key in source.files.items() if repository.path(key).exists()})


def _distinct(repository: Repository) -> Iterator[SourceFiles]:
    seen = set()
    for version in repository.versions():
        for content, source in _sources(repository, repository.listing(version)):
            if content not in seen:
                seen.add(content)
                yield _readable(repository, source)


def _plan(repository: Repository, patient: Patient, store: bool) -> _Plan:
    """With `store`, the new versions are put in DVC's cache."""
    plan, erasures = _Plan(), dict[str, tuple[Erasure, dict[str, str]]]()
    for version in repository.versions():
        old = repository.listing(version)
        new = {file: key for file, key in old.items() if key not in patient.images}
        for content, source in _sources(repository, old):
            if content not in erasures:
                erasure = erasure_of(_readable(repository, source), patient, repository.home.cache)
                keys = {
                    file: (repository.store if store else content_hash)(data)
                    for file, data in erasure.rewritten.items()
                }
                erasures[content] = replace(erasure, rewritten={}), keys
            erasure, keys = erasures[content]
            for file in erasure.gone:
                new.pop(f"{source.name}/{file}", None)
            new |= {f"{source.name}/{file}": key for file, key in keys.items()}
            plan.rows |= {f"{source.name}/{file}": count for file, count in erasure.rows.items()}
            plan.mentions |= {f"{source.name}/{file}" for file in erasure.mentions}
        if new != old:
            plan.replaced[version] = repository.store_listing(new) if store else ""
            plan.dropped |= {version, *(key for file, key in old.items() if new.get(file) != key)}
            plan.files |= old.keys() - new.keys()
        plan.kept |= {plan.replaced.get(version, version), *new.values()}
    return plan


def _delete(home: Home, patient: Patient, doomed: set[str], on_remote: set[str]) -> list[str]:
    """Returns what was not reached."""
    unreached = []
    with open_repository(home) as repository:
        if on_remote:
            try:
                remote.erase_from_remote(repository, on_remote, patient, Forgotten.read(home).versions, doomed)
            except CxrflowError as error:
                unreached.append(f"the remote: {error}")
        for name in sorted(doomed, key=lambda name: not name.endswith(".dir")):
            repository.path(name).unlink(missing_ok=True)
    shutil.rmtree(home.cache / "dvc", ignore_errors=True)  # DVC's index has file names.
    return unreached
