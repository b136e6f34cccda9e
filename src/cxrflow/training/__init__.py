"""The only code that imports Keras or TensorFlow."""

import os

from cxrflow.telemetry import opt_out

opt_out()
os.environ["KERAS_BACKEND"] = "tensorflow"  # Whichever one the user prefers for their own work.
