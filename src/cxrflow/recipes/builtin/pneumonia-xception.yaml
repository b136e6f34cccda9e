extends: pneumonia-covirnet
description: The third paper's baseline Xception, with its last layers fine-tuned.
network: {name: xception, tune: 3}
train: {epochs: 20}
