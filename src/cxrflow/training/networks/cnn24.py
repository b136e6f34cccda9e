"""A network for the 24 classes of "Deep Learning Model for Improving the Characterization of Coronavirus on Chest
X-ray Images Using CNN". The paper gives its layers only in a figure, so this plain stack is our own.
"""

import keras
from keras import layers


def build(size: int) -> keras.Model:
    pixels = keras.Input((size, size, 1), name="pixels")
    x = layers.Rescaling(1 / 255, name="scale")(pixels)
    for block, filters in enumerate((16, 32, 64, 128, 128), 1):  # At 220 pixels: 110, 55, 27, 13 and 6 a side.
        for part in "ab":
            x = layers.Conv2D(filters, 3, padding="same", activation="relu", name=f"conv{block}{part}")(x)
        x = layers.MaxPooling2D(name=f"pool{block}")(x)
    x = layers.Dropout(0.5, name="drop")(layers.Flatten(name="flatten")(x))
    x = layers.Dense(128, activation="relu", name="dense")(x)
    return keras.Model(pixels, layers.Dropout(0.5, name="features")(x), name="cnn24")
