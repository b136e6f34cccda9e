"""The BentoML endpoint."""
