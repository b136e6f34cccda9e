model: pneumonia
description: >-
  The third paper's four classes, from frozen DINOv2 features. Its bacterial and viral cases are all children's, so it
  calls most adults' pneumonia COVID-19.
classes: [covid-19, normal, bacterial, viral]
sources:
  - {name: cohen, classes: [covid-19, normal]}
  - {name: kermany, given_split: false}  # Split as for the third paper's recipes, which it competes with.
  # Kermany's patients are all children. Without these, every adult would read as COVID-19.
  - {name: rsna, optional: true, stand_ins: {lung-opacity: covid-19}}
  - {name: nih, classes: [normal], views: [PA], optional: true}
  - {name: shenzhen, classes: [normal], optional: true}
  - {name: actualmed, external: true, optional: true}
preprocess: {size: 224}
network: {name: dinov2-small-12, precision: bfloat16}  # Trying int8 would embed every image twice.
head: {copies: 1}  # Each image also as another hospital might have taken and processed it.
train:
  balance: within_source
  augment: {zoom: 0.1, rotate: 5, shift: 0.03, flip: true, style: true}
gate:
  floors: {balanced_accuracy: 0.75, sensitivity: 0.6, specificity: 0.75}
