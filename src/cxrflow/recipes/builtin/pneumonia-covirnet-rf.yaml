extends: pneumonia-covirnet
description: A random forest on the best 300 of CoVIRNet's 512 features.
head: {kind: forest, features: 300}
