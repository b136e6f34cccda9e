"""The only code that imports Keras or TensorFlow."""
