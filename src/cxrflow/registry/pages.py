"""Saying on a model's page in MLflow, and on its versions', what is served and what is refused."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from mlflow import MlflowClient

from cxrflow import progress
from cxrflow.errors import CxrflowError
from cxrflow.home import Home
from cxrflow.model_version import HIDDEN, Listed, Version
from cxrflow.registry.champions import Standing
from cxrflow.registry.connection import connect, upsert
from cxrflow.registry.description import Paragraph, monitoring_of, rewritten, version_page
from cxrflow.registry.faults import FAULT, Check, by_loading
from cxrflow.registry.run_labels import label_run
from cxrflow.registry.status import CAUSES, KEPT, REFUSED, SERVED, Status, status_of
from cxrflow.registry.versions import all_versions, search_versions

# On the registered model: the version that was last served, and the last whose run was labelled.
_LAST_SERVED, _LABELLED = f"{HIDDEN}last_served", f"{HIDDEN}labelled"
_ATTEMPTS = 3
_TITLES = {SERVED: "**Served.**", REFUSED: "**Refused.**", KEPT: "**Kept.**", None: "**Not served.**"}
_SCOPE = Paragraph(
    "**How this is known:**",
    "by the rule of the endpoints that follow the champion. If this MLflow runs without cxrflow's app, a change made "
    "here shows only after the next cxrflow command, such as cxrflow models.",
)
# The values that cxrflow gives the tags `served` and `refused`. With any other, such a tag is a person's own.
_OUR_VALUES = re.compile("|".join(["yes", "nothing", r"version \d+", *CAUSES]))
# Versions that were registered before pages were kept up to date have this in their descriptions.
_FIXED_NOTICE = re.compile(
    r"\*\*Needs an override\.\*\* This version [a-z ]+, so the endpoint serves it only if it has the tag `override` = "
    r"`true`\. Add that here, or use `cxrflow promote --force`\.(\r?\n){0,2}"
)


@dataclass(frozen=True)
class _Pages:
    """A model and its versions as MLflow gave them, and what they should say."""

    model: Any
    versions: list[Any]
    status: Status


def update_pages(home: Home, name: str, check: Check = by_loading) -> Status | None:
    """Writes only what has changed. None if cxrflow made no version of the model, which is then left alone."""
    checked: dict[str, str | None] = {}

    def once(home: Home, version: Version) -> str | None:
        if version.key not in checked:
            checked[version.key] = check(home, version)
        return checked[version.key]

    status = None
    for _ in range(_ATTEMPTS):  # Another writer may have moved the alias meanwhile, so look again after writing.
        if not (pages := _read(home, name, once)):
            break
        status = pages.status
        with connect(home) as client:
            if not _write(client, pages):
                break
    return status


def update_pages_or_note(home: Home, name: str, check: Check = by_loading) -> Status | None:
    """For a command whose work is done by now, and must not be reported as failed."""
    try:
        return update_pages(home, name, check)
    except CxrflowError as error:
        progress.note(f"the pages of {name} in MLflow were not brought up to date, as `cxrflow models` does: {error}")
        return None


def listed_versions(home: Home, name: str | None) -> list[Listed]:
    """With what is served, worked out afresh. The pages follow, if the account may write."""
    listed: list[Listed] = []
    versions = [version for version in all_versions(home) if name in (None, version.name)]
    for model in dict.fromkeys(version.name for version in versions):
        if pages := _read(home, model, by_loading):
            status = pages.status
            with suppress(CxrflowError):
                update_pages(home, model, partial(_as_found, status))
            listed += [
                Listed(**vars(version), status=status.state(version), status_reason=status.of_version(version))
                for version in versions
                if version.name == model
            ]
    return listed


def _as_found(status: Status, home: Home, version: Version) -> str | None:
    return status.faults[version.number] if version.number in status.faults else by_loading(home, version)


def _read(home: Home, name: str, check: Check) -> _Pages | None:
    with connect(home) as client:
        model, found = client.get_registered_model(name), search_versions(client, name)
    versions = {int(version.version): Version.of(version) for version in found}
    ours = [version for version in found if versions[int(version.version)].is_ours]
    if not ours and _SCOPE.title not in (model.description or ""):
        return None
    now = replace(Standing.of(home, model, versions.get), known=versions)
    return _Pages(model, ours, status_of(now, _number(model, _LAST_SERVED), check))


def _number(model: Any, tag: str) -> int | None:
    return int(found[0]) if (found := re.fullmatch("[0-9]{1,9}", model.tags.get(tag, ""))) else None


def _write(client: MlflowClient, pages: _Pages) -> bool:
    """Whether anything had to change. Faults go first, since cxrflow's server works from them after each write."""
    status, changed = pages.status, False
    for found in pages.versions:
        if (number := int(found.version)) in status.faults:
            changed |= _set_tags(client, found, {HIDDEN + FAULT: status.faults[number]})
    changed |= _write_model(client, pages.model, status)
    for found in pages.versions:
        version = Version.of(found)
        state = status.state(version)
        tags = {
            SERVED: "yes" if state == SERVED else None,
            REFUSED: status.cause(version) if state == REFUSED else None,
        }
        changed |= _set_tags(client, found, tags)
        changed |= _describe(client, found, [Paragraph(_TITLES[state], status.of_version(version))])
    if new := [found for found in pages.versions if int(found.version) > (_number(pages.model, _LABELLED) or 0)]:
        for found in new:
            label_run(client, Version.of(found))
        _set_tags(client, pages.model, {_LABELLED: str(max(int(found.version) for found in new))})
    return changed


def _write_model(client: MlflowClient, model: Any, status: Status) -> bool:
    served, refused, last = status.served, status.refused, status.served or status.kept
    tags = {
        SERVED: f"version {served}" if served else "nothing",
        REFUSED: f"version {refused.number}" if refused else None,
        _LAST_SERVED: str(last) if last else None,
    }
    title = f"**Serving version {served}.**" if served else "**No version is served.**"
    named = filter(None, [status.now.version(served) if served else None, refused])
    links = " · ".join(f"[Version {version.number}]({version_page(version)})" for version in named)
    return _set_tags(client, model, tags) | _describe(
        client, model, [Paragraph(title, status.of_model(), links), _SCOPE]
    )


def _address(found: Any) -> tuple[str, ...]:
    return (found.name, str(found.version)) if hasattr(found, "version") else (found.name,)


def _set_tags(client: MlflowClient, found: Any, wanted: Mapping[str, str | None]) -> bool:
    """Of a model or a version. None takes the tag away."""
    address, changed = _address(found), False
    write, delete = (
        (client.set_model_version_tag, client.delete_model_version_tag)
        if address[1:]
        else (client.set_registered_model_tag, client.delete_registered_model_tag)
    )
    for key, value in wanted.items():
        present = found.tags.get(key)
        if present != value and (present is None or key.startswith(HIDDEN) or _OUR_VALUES.fullmatch(present)):
            if value is None:
                upsert(delete, *address, key)
            else:
                upsert(write, *address, key, value)
            changed = True
    return changed


def _describe(client: MlflowClient, found: Any, paragraphs: list[Paragraph]) -> bool:
    address = _address(found)
    read, write = (
        (client.get_model_version, client.update_model_version)
        if address[1:]
        else (client.get_registered_model, client.update_registered_model)
    )

    def new_text(of: Any) -> str | None:
        before, monitoring = of.description or "", monitoring_of(Version.of(of)) if address[1:] else []
        after = rewritten(_FIXED_NOTICE.sub("", before), [*paragraphs, *monitoring])
        return None if after == before else after

    if not new_text(found):
        return False
    # Checking a bundle takes seconds, in which a person may have saved a description.
    if text := new_text(read(*address)):
        write(*address, text)
    return True
