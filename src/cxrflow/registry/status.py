"""What endpoints that follow a model's champion serve, what they refuse, and why. It is worked out by their rule."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from cxrflow.model_version import OVERRIDE, Version
from cxrflow.registry.champions import Standing
from cxrflow.registry.faults import FAULT, Check

SERVED, REFUSED, KEPT = "served", "refused", "kept"
CAUSES = FAILED_GATE, CHANGES_CLASSES, BROKEN = "failed the gate", "changes the set of classes", "has a broken bundle"
_HOW = f"the tag {OVERRIDE} = true on the version's page in MLflow, or by cxrflow promote --force"


@dataclass(frozen=True)
class Status:
    now: Standing
    served: int | None
    kept: int | None  # Where none is served: the one that endpoints stay with, if they have it already.
    faults: Mapping[int, str | None]  # Of the bundles that were looked at.

    @property
    def refused(self) -> Version | None:
        return champion if (champion := self.now.champion) and champion.number != self.served else None

    def state(self, version: Version) -> str | None:
        states = {self.kept: KEPT, self.served: SERVED, self.refused and self.refused.number: REFUSED}
        return states.get(version.number)

    def cause(self, version: Version) -> str:
        """In a few words, why it is refused."""
        return _cause(version) if self.now.objection(version) else BROKEN

    def of_model(self) -> str:
        if self.refused:
            return f"The champion is refused: {self._why_refused(self.refused)}. {self._instead()}"
        if self.now.champion:
            return f"It is the champion.{self._override(self.now.champion)}"
        return f"There is no champion. {self._instead()}"

    def of_version(self, version: Version) -> str:
        state, objection = self.state(version), self.now.objection(version)
        if state == REFUSED:
            remedy = f" Needs an override, given by {_HOW}." if objection else ""
            return f"It is the champion, but {self._why_refused(version)}. {self._instead()}{remedy}"
        if state == SERVED and self.refused:
            stands_in = f"It stands in for the champion, version {self.refused.number}"
            return f"{stands_in}, which {self.cause(self.refused)}.{self._override(version)}"
        if state == SERVED:
            return f"It is the champion.{self._override(version)}"
        if state == KEPT:
            return f"{'The champion is refused' if self.refused else 'There is no champion'}. {self._instead()}"
        if fault := self._fault(version):
            return f"It {BROKEN}: {fault}."
        if objection:
            return f"Needs an override, as it {_cause(version)}. That is given by {_HOW}."
        return f"Endpoints that follow the champion do not use it.{self._override(version)}"

    def _fault(self, version: Version) -> str | None:
        return self.faults.get(version.number, version.tags.get(FAULT))

    def _why_refused(self, version: Version) -> str:
        if objection := self.now.objection(version):
            return objection[:400] + "…" * (len(objection) > 400)
        return f"{version} {BROKEN} ({self._fault(version)}), so only an endpoint that had loaded it before serves it"

    def _instead(self) -> str:
        if self.served:
            return f"Endpoints serve version {self.served} in its place."
        if self.kept:
            deleted = "" if self.now.version(self.kept) else ", which has been deleted,"
            return f"An endpoint that has version {self.kept}{deleted} keeps it, and a new one serves nothing."
        return "Endpoints serve nothing."

    def _override(self, version: Version) -> str:
        without = replace(version, tags=version.tags | {OVERRIDE: ""})
        if self.now.objection(version) or not self.now.objection(without):
            return ""
        return f" It {_cause(version)}, and its tag {OVERRIDE} allows it all the same."


def status_of(now: Standing, last_served: int | None, check: Check) -> Status:
    """`last_served` is from the last time that this was worked out."""
    faults: dict[int, str | None] = {}
    sound = None
    for version in now.servable:
        faults[version.number] = check(now.home, version)
        if not faults[version.number]:
            sound = version.number
            break
    last = now.version(last_served) if last_served else None
    if not now.champion:
        # The record is later, if the alias has been elsewhere without cxrflow's server to see it.
        return Status(now, None, sound if sound and last and not now.is_latest(last) else last_served or sound, faults)
    # With nothing else to serve, endpoints give up what they have only if its override has been taken away.
    return Status(now, sound, None if sound or (last and last.objection(None)) else last_served, faults)


def _cause(version: Version) -> str:
    return FAILED_GATE if version.gate != "passed" else CHANGES_CLASSES
