"""The Kubeflow pipeline, and the ways to run it: on one machine, as DVC stages, and on a cluster."""

from cxrflow.telemetry import opt_out

opt_out()
