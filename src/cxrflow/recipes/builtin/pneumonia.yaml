name: pneumonia
model: pneumonia
description: The third paper's four classes, from frozen DenseNet121 features.
classes: [covid-19, normal, bacterial, viral]
sources:
  - {name: cohen, classes: [covid-19]}
  - {name: kermany}
  - {name: actualmed, external: true, optional: true}
preprocess: {size: 224}
network: {name: densenet121}
gate:
  floors: {balanced_accuracy: 0.75, sensitivity: 0.6, specificity: 0.75}
