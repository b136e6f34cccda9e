model: pneumonia
description: The third paper's four classes, from frozen DINOv2 features, with adult controls.
classes: [covid-19, normal, bacterial, viral]
sources:
  - {name: cohen, classes: [covid-19, normal]}
  - {name: kermany, given_split: false}  # Split as for the third paper's recipes, which it competes with.
  # Kermany's patients are all children. Without these, every adult would read as COVID-19.
  - {name: nih, classes: [normal], optional: true}
  - {name: shenzhen, classes: [normal], optional: true}
  - {name: actualmed, external: true, optional: true}
preprocess: {size: 224}
network: {name: dinov2-small, precision: bfloat16}  # Trying int8 would embed every image twice.
head: {copies: 1}
train:
  augment: {zoom: 0.1, rotate: 5, shift: 0.03, flip: true, style: true}
gate:
  floors: {balanced_accuracy: 0.75, sensitivity: 0.6, specificity: 0.75}
