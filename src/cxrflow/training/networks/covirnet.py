"""CoVIRNet, from "A Novel Method for COVID-19 Diagnosis Using Artificial Intelligence in Chest X-ray Images":
Inception-ResNet-v2 with one block of each kind, and features pooled from every level. Shapes are for 224 pixels.
"""

import keras
from keras import KerasTensor, layers

Conv = tuple[int, int | tuple[int, int]]  # Filters and kernel.


def build(size: int) -> keras.Model:
    pixels = keras.Input((size, size, 1), name="pixels")
    stem = _stem(layers.Rescaling(2 / 255, -1, name="scale")(pixels))  # 25 x 25 x 384
    a = _block(
        stem,
        [(32, 1)],
        [(32, 1), (32, 3)],
        [(32, 1), (48, 3), (64, 3)],
        [(32, 1), (48, (1, 5)), (64, (5, 1))],  # The paper's extra, factorised branch.
    )
    reduced_a = _reduction(a, [(384, 3)], [(256, 1), (256, 3), (384, 3)])  # 12 x 12 x 1152
    b = _block(reduced_a, [(192, 1)], [(128, 1), (160, (1, 7)), (192, (7, 1))])
    reduced_b = _reduction(b, [(256, 1), (384, 3)], [(256, 1), (288, 3)], [(256, 1), (288, 3), (320, 3)])
    c = _block(reduced_b, [(192, 1)], [(192, 1), (224, (1, 3)), (256, (3, 1))])  # 5 x 5 x 2144
    levels = [layers.GlobalAveragePooling2D()(level) for level in (stem, a, reduced_a, b, reduced_b, c)]
    x = layers.Dense(512, activation="relu", name="dense")(layers.Concatenate(name="levels")(levels))
    return keras.Model(pixels, layers.Dropout(0.2, name="features")(x), name="covirnet")


def _stem(x: KerasTensor) -> KerasTensor:
    x = _chain(_conv(_conv(x, 32, 3, 2, "valid"), 32, 3, 1, "valid"), [(64, 3)])  # 109 x 109 x 64
    x = _reduction(x, [(96, 3)])  # 54 x 54 x 160
    branches = _chain(x, [(64, 1)]), _chain(x, [(64, 1), (64, (7, 1)), (64, (1, 7))])
    x = layers.Concatenate()([_conv(branch, 96, 3, 1, "valid") for branch in branches])  # 52 x 52 x 192
    return _reduction(x, [(192, 3)])


def _block(x: KerasTensor, *branches: list[Conv]) -> KerasTensor:
    mixed = layers.Concatenate()([_chain(x, branch) for branch in branches])
    return layers.ReLU()(x + 0.2 * _conv(mixed, x.shape[-1], 1, relu=False))


def _reduction(x: KerasTensor, *branches: list[Conv]) -> KerasTensor:
    """Half the size: the last convolution of each branch has a stride of two."""
    halved = [_conv(_chain(x, branch[:-1]), *branch[-1], 2, "valid") for branch in branches]
    return layers.Concatenate()([layers.MaxPooling2D(3, 2)(x), *halved])


def _chain(x: KerasTensor, convs: list[Conv]) -> KerasTensor:
    for filters, kernel in convs:
        x = _conv(x, filters, kernel)
    return x


def _conv(
    x: KerasTensor,
    filters: int,
    kernel: int | tuple[int, int],
    stride: int = 1,
    padding: str = "same",
    relu: bool = True,
) -> KerasTensor:
    # An epoch has some thirty steps. At Keras's momentum of 0.99, the statistics would lag by many epochs.
    x = layers.BatchNormalization(momentum=0.9)(layers.Conv2D(filters, kernel, stride, padding, use_bias=False)(x))
    return layers.ReLU()(x) if relu else x
