"""The network of "An Effective Convolutional Neural Network Model for the Early Detection of COVID-19 Using
Chest X-ray Images". At 224 pixels and two classes it has the paper's 5,668,097 parameters.
"""

import keras
from keras import layers


def build(size: int) -> keras.Model:
    pixels = keras.Input((size, size, 1), name="pixels")
    x = layers.Rescaling(1 / 255, name="scale")(pixels)
    # The paper's layer table adds up only with three channels and 3 x 3 kernels, whatever its prose says.
    x = layers.Concatenate(name="channels")([x, x, x])
    x = layers.Conv2D(32, 3, activation="relu", name="conv1")(x)  # 222 x 222 x 32
    for block, filters in enumerate((64, 64, 128), 2):  # 110 x 110 x 64, 54 x 54 x 64, 26 x 26 x 128
        x = layers.Conv2D(filters, 3, activation="relu", name=f"conv{block}")(x)
        x = layers.MaxPooling2D(name=f"pool{block}")(x)
        x = layers.Dropout(0.25, name=f"drop{block}")(x)
    x = layers.Flatten(name="flatten")(x)
    x = layers.Dense(64, activation="relu", name="dense")(x)
    return keras.Model(pixels, layers.Dropout(0.5, name="features")(x), name="cnn9")
