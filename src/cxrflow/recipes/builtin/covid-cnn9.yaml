model: covid
description: The nine-layer network of the first paper, on that paper's sources.
classes: [covid-19, normal]
sources:
  - {name: radiography}
  - {name: cohen, classes: [covid-19], views: [PA]}
  - {name: nih, external: true, optional: true}
  - {name: actualmed, external: true, optional: true}
split: {given: false}  # The paper makes its own.
preprocess: {size: 224}
network: {name: cnn9}
train:
  epochs: 100
  batch_size: 32
  learning_rate: 0.001
  augment: {zoom: 0.2, flip: true}
gate:
  floors: {balanced_accuracy: 0.8, sensitivity: 0.75, specificity: 0.75}
