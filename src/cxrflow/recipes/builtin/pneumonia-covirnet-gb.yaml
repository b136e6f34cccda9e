extends: pneumonia-covirnet
description: Gradient boosting on the best 300 of CoVIRNet's 512 features.
head: {kind: boosting, features: 300}
