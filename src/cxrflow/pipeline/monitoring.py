"""The pipeline that `cxrflow schedule --monitor` runs: one pod, which does what `cxrflow monitor` does."""

from typing import Any

from kfp import dsl

from cxrflow.pipeline.placement import place, within_deadline
from cxrflow.settings import Settings


def monitor(model: str, sources: list[str]) -> None:
    """Judge a model's recorded answers against their labels, and tell the webhook of a clear fall."""
    from cxrflow.pipeline.tasks import run_monitor

    run_monitor(model, sources)


def build_monitoring(settings: Settings) -> Any:
    component = dsl.component(monitor, base_image=settings.image, install_kfp_package=False)

    def cxrflow_monitor(model: str, sources: list[str]) -> None:
        """How a model's served answers have done against their labels.

        Args:
            model: Its name.
            sources: Those of the published data version whose labels are first matched to the answers.
        """
        place(component(model=model, sources=sources).set_caching_options(False), "monitor", settings)

    return dsl.pipeline(cxrflow_monitor, pipeline_config=within_deadline(settings))
