"""Whether a fold is fit to train on."""
