"""A model bundle, and the one predictor that loads it."""
