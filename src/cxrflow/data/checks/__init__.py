"""Whether a fold is fit to train on."""

from cxrflow.telemetry import opt_out

opt_out()
