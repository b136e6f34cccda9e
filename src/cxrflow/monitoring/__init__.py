"""The record of answers and their labels, and what it says of a model after its release."""
