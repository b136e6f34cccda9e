"""Metrics, the shortcut audit, the gate, the comparison and the model card."""
