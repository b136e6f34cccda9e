extends: pneumonia-covirnet
description: Logistic regression on the best 300 of CoVIRNet's 512 features.
head: {kind: logistic, features: 300}
