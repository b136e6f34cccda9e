"""Turning off the libraries' telemetry. Each package that uses one does so on import, and `cxrflow` itself does not."""

import os


def opt_out() -> None:
    """The libraries read these when they are imported, and child processes inherit them."""
    os.environ.update(
        BENTOML_DO_NOT_TRACK="true",
        DVC_NO_ANALYTICS="1",
        GX_ANALYTICS_ENABLED="false",
        HF_HUB_DISABLE_TELEMETRY="1",
        MLFLOW_DISABLE_TELEMETRY="true",
        MLFLOW_MODEL_CATALOG_URI="",
        NNCF_CI="1",
        OPENVINO_TELEMETRY_OPTOUT="1",
    )
