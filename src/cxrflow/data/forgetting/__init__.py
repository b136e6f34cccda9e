"""Erasing a patient: the only code that destroys what no version has a copy of."""
