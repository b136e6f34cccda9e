"""The Kubeflow pipeline, and the ways to run it: on one machine, as DVC stages, and on a cluster."""
