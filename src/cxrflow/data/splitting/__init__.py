"""Which images belong together, and the split that each group lies in."""
