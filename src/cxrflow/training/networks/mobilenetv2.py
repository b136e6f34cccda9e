"""MobileNetV2 with its ImageNet weights, as timm publishes them. KerasHub cannot convert that file."""

import keras
from keras import layers
from safetensors.numpy import load_file

from cxrflow.training.networks.pretrained import as_photograph
from cxrflow.training.networks.weights import obtained

FILE = "model.safetensors"
STAGES = ((2, 2), (3, 2), (4, 2), (3, 1), (3, 2), (1, 1))  # Blocks, and the stride of the first.


def build(size: int, weights: str) -> keras.Model:
    with obtained(weights) as folder:
        saved = load_file(folder / FILE)

        def unit(x: keras.KerasTensor, conv: str, norm: str, stride: int = 1, relu: bool = True) -> keras.KerasTensor:
            kernel = saved[f"{conv}.weight"].transpose(2, 3, 1, 0)
            if len(kernel) > 1:
                x = layers.ZeroPadding2D(1)(x)  # PyTorch pads both sides, whatever the stride.
            if conv.endswith("_dw"):
                layer, kernel = layers.DepthwiseConv2D(3, stride, use_bias=False), kernel.swapaxes(2, 3)
            else:
                layer = layers.Conv2D(kernel.shape[-1], len(kernel), stride, use_bias=False)
            normalise = layers.BatchNormalization(epsilon=1e-5)
            x = normalise(layer(x))
            layer.set_weights([kernel])
            normalise.set_weights(
                [saved[f"{norm}.{part}"] for part in ("weight", "bias", "running_mean", "running_var")]
            )
            return layers.ReLU(6)(x) if relu else x

        pixels = keras.Input((size, size, 1), name="pixels")
        x = unit(as_photograph(pixels), "conv_stem", "bn1", 2)
        x = unit(x, "blocks.0.0.conv_dw", "blocks.0.0.bn1")
        x = unit(x, "blocks.0.0.conv_pw", "blocks.0.0.bn2", relu=False)
        for stage, (blocks, stride) in enumerate(STAGES, 1):
            for block in range(blocks):
                at = f"blocks.{stage}.{block}"
                y = unit(x, f"{at}.conv_pw", f"{at}.bn1")
                y = unit(y, f"{at}.conv_dw", f"{at}.bn2", 1 if block else stride)
                y = unit(y, f"{at}.conv_pwl", f"{at}.bn3", relu=False)
                x = x + y if block else y
        x = unit(x, "conv_head", "bn2")
    return keras.Model(pixels, layers.GlobalAveragePooling2D(name="features")(x), name="mobilenetv2")
