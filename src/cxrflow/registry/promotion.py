"""Moving `champion`, forwards and back."""

from collections.abc import Iterable
from itertools import takewhile

from cxrflow import progress
from cxrflow.errors import BrokenBundleError, CxrflowError
from cxrflow.home import Home
from cxrflow.model_version import OVERRIDE, Version
from cxrflow.registry.champions import Standing, record_champion, standing
from cxrflow.registry.connection import connect, upsert
from cxrflow.registry.pages import update_pages_or_note
from cxrflow.registry.versions import CHALLENGER, CHAMPION, Reference, find, require


def served_version(home: Home, name: str) -> Version | None:
    """What endpoints serve: the champion or, while they refuse that, the one before."""
    return _first_sound(home, record_champion(home, name).servable)


def promote(home: Home, name: str, number: int, force: bool = False) -> Version | None:
    """Returns the version that was served before."""
    version, before = require(home, Reference(name, None, number)), record_champion(home, name)
    replaced = next(before.servable, None)
    _clear(before, version, force)
    _move_alias(before, version)
    _show(home, name)
    return replaced


def rollback(home: Home, name: str, to: int | None = None, force: bool = False) -> int:
    """Returns the new champion's number. Those that it goes back past leave the record, so the next goes further."""
    before = record_champion(home, name)
    if to is not None:
        version = require(home, Reference(name, None, to))
    elif earlier := _first_sound(home, before.besides(before.champion)):
        version = earlier
    elif before.champion or find(home, Reference(name, "latest")):
        raise CxrflowError(f"no earlier champion of {name} is on record: name one with --to VERSION")
    else:
        raise CxrflowError(f"there is no model {name}: `cxrflow models` lists them")
    _clear(before, version, force)
    record = before.record if version.number in before.record else before.record[:1]
    passed = list(takewhile(lambda number: number != version.number, record))
    # First too, in case of a kill: while the alias stays on it, the champion goes back on record.
    if before.champion and before.champion.number in passed:
        before.abandon(before.champion.number)
    _move_alias(before, version)
    for number in passed:
        before.abandon(number)
    _show(home, name)
    return version.number


def _show(home: Home, name: str) -> None:
    if (status := update_pages_or_note(home, name)) and status.refused:
        progress.note(status.of_model())


def _clear(before: Standing, version: Version, force: bool) -> None:
    if objection := before.objection(version):
        if not force:
            raise CxrflowError(f"{objection}; --force promotes it all the same")
        with connect(before.home) as client:
            upsert(client.set_model_version_tag, version.name, str(version.number), OVERRIDE, "true")


def _move_alias(before: Standing, version: Version) -> None:
    with connect(before.home) as client:
        upsert(client.set_registered_model_alias, version.name, CHAMPION, str(version.number))
        if CHALLENGER in version.aliases:
            client.delete_registered_model_alias(version.name, CHALLENGER)
    standing(before.home, version.name).add(version)
    record_champion(before.home, version.name)  # Another may have been promoted in the same moment.


def _first_sound(home: Home, versions: Iterable[Version]) -> Version | None:
    """No endpoint has served a version whose bundle fails its checks."""
    from cxrflow.registry.bundles import load_bundle

    for version in versions:
        try:
            load_bundle(home, version)
        except BrokenBundleError:
            continue
        except CxrflowError:
            pass  # That it cannot be downloaded from here says nothing about it.
        return version
    return None
