"""The endpoint's Prometheus metrics. BentoML sets PROMETHEUS_MULTIPROC_DIR, so they add up over workers."""

import os

from prometheus_client import REGISTRY, CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

from cxrflow.model_version import Version

REQUESTS = Counter("cxrflow_requests", "Requests, by route and status.", ["route", "status"])
LATENCY = Histogram(
    "cxrflow_request_seconds",
    "Time to answer a request.",
    ["route"],
    buckets=(0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60),
)
ANSWERS = Counter("cxrflow_answers", "Answers, by class and model version.", ["model", "version", "label"])
REFUSALS = Counter("cxrflow_refusals", "Requests and images that were refused, by error code.", ["reason"])
SWAPS = Counter("cxrflow_swaps", "Times that a worker replaced one version with another.")
SERVING = Gauge(
    "cxrflow_serving", "1 for the version that is served.", ["model", "version", "gate"], multiprocess_mode="livemax"
)
CREATED = Gauge("cxrflow_model_created_seconds", "When the served version was registered.", multiprocess_mode="livemax")
REFUSED = Gauge(
    "cxrflow_champion_refused",
    "1 while the champion is not served, by reason.",
    ["reason"],
    multiprocess_mode="livemax",
)
REGISTRY_UP = Gauge("cxrflow_registry_up", "Whether MLflow answered the last poll.", multiprocess_mode="livemin")
RECORD_UP = Gauge("cxrflow_record_up", "Whether the last write to the record worked.", multiprocess_mode="livemin")
RECORD_UP.set(1)
RECORDS_DROPPED = Counter("cxrflow_records_dropped", "Answers and refusals that could not be recorded.")
SHADOWED = Counter("cxrflow_shadowed", "Images that the challenger scored, or skipped under load.", ["outcome"])
BELOW_FLOOR = Gauge(
    "cxrflow_below_floor",
    "1 while `cxrflow monitor` last found the served version clearly below a floor.",
    multiprocess_mode="livemax",
)
DRIFT = Gauge(
    "cxrflow_drift",
    "Population stability index of recent inputs and scores against the training reference.",
    ["statistic"],
    multiprocess_mode="livemax",
)


def record_swap(before: Version | None, now: Version) -> None:
    if before:
        SWAPS.inc()
        SERVING.labels(before.name, before.number, before.gate).set(0)
    SERVING.labels(now.name, now.number, now.gate).set(1)
    CREATED.set(now.created)
    BELOW_FLOOR.set(now.is_below_floor)


def record_refusal(current: str | None) -> None:
    for reason in "failed_gate", "changes_classes", "failed_check":
        REFUSED.labels(reason).set(reason == current)


def exposition() -> bytes:
    if "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
        return generate_latest(REGISTRY)
    registry = CollectorRegistry()
    MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return generate_latest(registry)
