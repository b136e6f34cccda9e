extends: pneumonia-covirnet
description: The third paper's baseline ResNet101, with its last layers fine-tuned.
network: {name: resnet101, tune: 3}
train: {epochs: 20}
