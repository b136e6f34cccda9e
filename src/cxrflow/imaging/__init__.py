"""From bytes to the grey pixels that a network sees."""
