extends: pneumonia-covirnet
description: The third paper's baseline DenseNet201, with its last layers fine-tuned.
network: {name: densenet201, tune: 6}
train: {epochs: 20}
