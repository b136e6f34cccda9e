"""A version of a registered model, as a value: what its tags say, and whether it may be served."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

OVERRIDE = "override"
BELOW_FLOOR = "below_floor"
# The UI shows a tag with this prefix nowhere but in the list of versions. `Version.tags` leaves the prefix off.
HIDDEN = "mlflow.cxrflow."
# Each tag takes a line of that list, so this one holds many, as JSON. `Version.tags` has each.
FACTS = f"{HIDDEN}facts"
_YES = ("true", "yes", "on", "1")

Parsed = TypeVar("Parsed")
_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def _parse(tag: str, kind: type[Parsed]) -> Parsed | None:
    """A person may have edited it in the UI."""
    try:
        return _adapter(kind).validate_json(tag)  # type: ignore[no-any-return]
    except ValidationError:
        return None


@dataclass(frozen=True)
class Version:
    name: str
    number: int
    run_id: str
    source: str
    tags: dict[str, str]
    created: float  # Seconds since 1970.
    aliases: tuple[str, ...] = ()

    @classmethod
    def of(cls, found: Any) -> "Version":
        tags = {key.removeprefix(HIDDEN): value for key, value in found.tags.items() if key != FACTS}
        facts = _parse(found.tags.get(FACTS, ""), dict[str, str])
        return cls(
            found.name,
            int(found.version),
            found.run_id,
            found.source,
            tags | (facts or {}),
            found.creation_timestamp / 1000,
            tuple(found.aliases),
        )

    def __str__(self) -> str:
        return f"{self.name}/{self.number}"

    @property
    def key(self) -> str:
        """A file name that another registry's version of the same number does not share."""
        return f"{self.number}-{hashlib.sha256(f'{self.name} {self.source}'.encode()).hexdigest()[:16]}"

    @property
    def is_ours(self) -> bool:
        """A shared MLflow may hold models that cxrflow did not make."""
        return "fingerprint" in self.tags

    @property
    def gate(self) -> str:
        return "passed" if self.tags.get("gate") == "passed" else "failed"

    @property
    def is_below_floor(self) -> bool:
        """As `monitor` last found it."""
        return BELOW_FLOOR in self.tags

    @property
    def identity(self) -> dict[str, object]:
        return {"name": self.name, "version": self.number, "gate": self.gate}

    @property
    def classes(self) -> frozenset[str]:
        return frozenset(self._parsed("classes", list[str]) or ())

    @property
    def metrics(self) -> dict[str, float]:
        """On its test data, the primary one first."""
        return self._parsed("metrics", dict[str, float]) or {}

    @property
    def headline(self) -> str:
        figure = self.metrics.get("balanced_accuracy")  # Release 0.1.0 wrote no headline.
        return self.tags.get("headline", "" if figure is None else f"balanced accuracy {figure:.3f}")

    def _parsed(self, tag: str, kind: type[Parsed]) -> Parsed | None:
        return _parse(self.tags.get(tag, ""), kind)

    def objection(self, serving: "Version | None") -> str | None:
        """Why this version may not take the place of `serving`, if it may not."""
        if self.tags.get(OVERRIDE, "").strip().lower() in _YES:
            return None
        if self.gate != "passed":
            return f"{self} failed the gate ({self.tags.get('gate_reason', 'it has no verdict')})"
        # The tag counts too, so that an endpoint that has just started decides as a running one does.
        if (serving and serving.classes != self.classes) or self.tags.get("changes_classes") == "true":
            return f"{self} changes the set of classes to {', '.join(sorted(self.classes))}"
        return None


@dataclass(frozen=True)
class Listed(Version):
    """A version, and what the endpoints that follow its model's champion do with it."""

    status: str | None = None  # `served`, `refused`, or `kept` by those that had it when there is none to serve.
    status_reason: str = ""
