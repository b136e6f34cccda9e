"""A model bundle, and the one predictor that loads it."""

from cxrflow.telemetry import opt_out

opt_out()
