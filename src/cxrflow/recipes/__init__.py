"""A recipe is the only configuration of a model."""
