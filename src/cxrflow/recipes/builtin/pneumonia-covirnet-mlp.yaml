extends: pneumonia-covirnet
description: A multilayer perceptron on the best 300 of CoVIRNet's 512 features.
head: {kind: mlp, features: 300}
