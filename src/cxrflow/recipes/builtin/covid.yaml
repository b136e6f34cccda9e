name: covid
model: covid
description: COVID-19 or normal, from frozen DenseNet121 features, with controls from several hospitals.
classes: [covid-19, normal]
sources:
  - {name: cohen, optional: true}
  - {name: radiography, optional: true}
  - {name: nih, optional: true}
  - {name: shenzhen, optional: true}
  - {name: actualmed, external: true, optional: true}
preprocess: {size: 224, equalize: true}
network: {name: densenet121}
gate:
  floors: {balanced_accuracy: 0.75, sensitivity: 0.75, specificity: 0.75}
