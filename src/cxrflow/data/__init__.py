"""From folders of X-rays to a versioned manifest and stored pixels."""
