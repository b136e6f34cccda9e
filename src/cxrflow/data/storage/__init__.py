"""The data in the workspace and on a remote: adding it, versioning it, and sharing it."""

from cxrflow.telemetry import opt_out

opt_out()
