model: pneumonia
description: CoVIRNet, the third paper's network, on that paper's sources.
classes: [covid-19, normal, bacterial, viral]
sources:
  - {name: cohen, classes: [covid-19]}
  - {name: kermany}
  - {name: actualmed, external: true, optional: true}
split: {given: false}  # The paper makes its own.
preprocess: {size: 224}
network: {name: covirnet}
train:
  epochs: 50
  learning_rate: 0.0001
  augment: {zoom: 0.1, rotate: 10, shift: 0.05, flip: true}
gate:
  floors: {balanced_accuracy: 0.75, sensitivity: 0.6, specificity: 0.75}
