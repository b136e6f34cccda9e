"""The BentoML endpoint."""

from cxrflow.telemetry import opt_out

opt_out()
