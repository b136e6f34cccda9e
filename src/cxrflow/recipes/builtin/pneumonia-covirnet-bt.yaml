extends: pneumonia-covirnet
description: Bagged trees on the best 300 of CoVIRNet's 512 features.
head: {kind: bagging, features: 300}
