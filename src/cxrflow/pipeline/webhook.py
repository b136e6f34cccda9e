"""Telling CXRFLOW_WEBHOOK how a run ended, or what `monitor` found.

An error's message may name files or patients, so none is sent.
"""

from collections.abc import Mapping
from typing import Any, Literal

import httpx
from pydantic import BaseModel

from cxrflow.errors import CxrflowError
from cxrflow.recipes.schema import Recipe
from cxrflow.settings import Settings

FORMAT = 1


class Outcome(BaseModel, frozen=True):
    recipe: str
    model: str
    outcome: Literal["registered", "unchanged", "failed", "unknown", "below_floor"]
    run: str | None = None
    data_version: str | None = None
    failed_step: str | None = None
    version: int | None = None
    gate: str | None = None
    comparison: str | None = None
    metrics: dict[str, float] | None = None
    falls: list[str] | None = None

    @classmethod
    def of(
        cls, recipe: Recipe, result: Mapping[str, Any], step: str | None, data_version: str | None, run: str | None
    ) -> "Outcome":
        """`result` is a step's `result.json`. Without a version in it, the run failed at `step`."""
        version = result.get("version") or result.get("same_as")
        return cls(
            recipe=recipe.name,
            model=recipe.model,
            outcome="registered" if result.get("version") else "unchanged" if version else "failed",
            run=run,
            data_version=data_version,
            failed_step=None if version else step,
            version=version,
            **{key: result.get(key) for key in ("gate", "comparison", "metrics")},
        )

    @property
    def text(self) -> str:
        version = f"{self.model}/{self.version}"
        said = {
            "registered": f"registered {version} (gate {self.gate}, comparison {self.comparison})",
            "unchanged": f"nothing has changed since {version}",
            "failed": f"failed at {self.failed_step}",
            "unknown": "the outcome is unknown, because the object store cannot be read",
            "below_floor": f"{version} has fallen below a floor: {'; '.join(self.falls or ())}",
        }
        return f"cxrflow {self.recipe}: {said[self.outcome]}"


def announce(settings: Settings, outcome: Outcome) -> None:
    """A chat service shows `text`. The URL is a secret, so no message quotes it."""
    if not settings.webhook:
        return
    body = {"format": FORMAT, "text": outcome.text, **outcome.model_dump(exclude=None if outcome.falls else {"falls"})}
    try:
        response = httpx.post(settings.webhook.get_secret_value(), json=body, timeout=30)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise CxrflowError(f"CXRFLOW_WEBHOOK cannot be reached ({type(error).__name__})") from None
    if not response.is_success:
        raise CxrflowError(f"CXRFLOW_WEBHOOK answered {response.status_code}")
