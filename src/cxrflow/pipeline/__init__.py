"""The Kubeflow pipeline, and the two ways to run its steps on one machine."""
