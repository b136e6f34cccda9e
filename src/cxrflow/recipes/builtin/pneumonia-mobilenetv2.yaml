extends: pneumonia-covirnet
description: The third paper's baseline MobileNetV2, with its last layers fine-tuned.
network: {name: mobilenetv2, tune: 4}
train: {epochs: 20}
