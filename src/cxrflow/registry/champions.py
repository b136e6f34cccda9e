"""The record of champions, which rollback, the endpoints' fallback and the comparison all read.

MLflow keeps no history of an alias. So whoever finds the alias on a version that endpoints accept adds that version
to the record: cxrflow's MLflow server as the alias moves, an endpoint as it starts to serve, and any command that
changes the registry. Each version has a tag of its own, which holds its rank, so writers cannot undo one another.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from mlflow.exceptions import MlflowException

from cxrflow.home import Home
from cxrflow.model_version import HIDDEN, Version
from cxrflow.registry.connection import connect, is_absent, upsert
from cxrflow.registry.versions import CHAMPION, Reference, find

_TAG = f"{HIDDEN}served."  # On the registered model.
_ABANDONED = "abandoned"
_LIST = "champions"  # Release 0.1.0 kept version numbers in this one tag, oldest first.


@dataclass(frozen=True)
class Standing:
    """A model's alias and its record, as they were at one moment."""

    home: Home
    name: str
    champion: Version | None
    ranks: Mapping[int, int]  # By version number. The latest has the highest.
    known: Mapping[int, Version] | None = None  # Every version, if they have been read already.

    @classmethod
    def of(cls, home: Home, model: Any, numbered: Callable[[int], Version | None]) -> "Standing":
        number = model.aliases.get(CHAMPION)
        return cls(home, model.name, numbered(int(number)) if number else None, _ranks(model.tags))

    def version(self, number: int) -> Version | None:
        return find(self.home, Reference(self.name, None, number)) if self.known is None else self.known.get(number)

    @property
    def record(self) -> list[int]:
        """The latest first."""
        return sorted(self.ranks, key=lambda number: (self.ranks[number], number), reverse=True)

    @property
    def servable(self) -> Iterator[Version]:
        """Endpoints serve the first of these that loads. With the alias removed, those that are running go on."""
        if self.champion and not self.objection(self.champion):
            yield self.champion
        yield from self.besides(self.champion)

    def besides(self, version: Version | None) -> Iterator[Version]:
        """The others on record that may still be served, the latest first."""
        for number in self.record:
            if version and number == version.number:
                continue
            if (other := self.version(number)) and not other.objection(None):
                yield other

    def is_latest(self, version: Version) -> bool:
        return self.record[:1] == [version.number] and self.ranks[version.number] > 0

    def objection(self, version: Version) -> str | None:
        """Why endpoints would refuse it as the champion, if they would."""
        return version.objection(None if self.is_latest(version) else next(self.besides(version), None))

    def add(self, version: Version) -> None:
        self._write(version.number, str(max([0, *self.ranks.values()]) + 1))

    def abandon(self, number: int) -> None:
        self._write(number, _ABANDONED)

    def _write(self, number: int, value: str) -> None:
        with connect(self.home) as client:
            upsert(client.set_registered_model_tag, self.name, f"{_TAG}{number}", value)


def standing(home: Home, name: str) -> Standing:
    with connect(home) as client:
        try:
            model = client.get_registered_model(name)
        except MlflowException as error:
            if is_absent(error):
                return Standing(home, name, None, {})
            raise
    return Standing.of(home, model, lambda number: find(home, Reference(name, None, number)))


def record_champion(home: Home, name: str) -> Standing:
    """Put the champion on record, unless it is there already or endpoints refuse it."""
    now = standing(home, name)
    if not now.champion or now.is_latest(now.champion) or now.objection(now.champion):
        return now
    now.add(now.champion)
    return standing(home, name)


def _ranks(tags: Mapping[str, str]) -> dict[int, int]:
    """Whatever a person has made of a tag, what cannot be read is passed over."""
    ranks = {}
    with suppress(ValueError, TypeError, RecursionError):
        listed = [number for number in json.loads(tags.get(_LIST, "[]")) if type(number) is int and 0 < number < 10**9]
        ranks = {number: at - len(listed) for at, number in enumerate(listed)}
    for key, value in tags.items():
        if number := re.fullmatch(rf"{re.escape(_TAG)}([0-9]{{1,9}})", key):
            if re.fullmatch("[0-9]{1,9}", value):
                ranks[int(number[1])] = int(value)
            else:
                ranks.pop(int(number[1]), None)
    return ranks
