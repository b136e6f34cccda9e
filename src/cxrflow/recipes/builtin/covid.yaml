model: covid
description: >-
  COVID-19 or normal, from frozen DINOv2 features. It finds the opacities of pneumonia, and cannot tell COVID-19 from
  another cause.
classes: [covid-19, normal]
sources:
  # These have cases and controls from one hospital, so they can teach what an opacity is.
  - {name: rsna, optional: true, stand_ins: {lung-opacity: covid-19}}
  - {name: kermany, optional: true, stand_ins: {bacterial: covid-19, viral: covid-19, pneumonia: covid-19}, given_split: false}
  # These have cases or controls. Where the others are there, they only set the threshold and test.
  - {name: cohen, optional: true}
  - {name: radiography, optional: true}
  - {name: nih, optional: true, views: [PA]}  # Many of its bedside "No Finding" films are not normal.
  - {name: shenzhen, optional: true}
  - {name: actualmed, external: true, optional: true}
preprocess: {size: 224}
network: {name: dinov2-small-12, precision: bfloat16}  # Trying int8 would embed every image twice.
head: {copies: 1}  # Each image also as another hospital might have taken and processed it.
train:
  balance: within_source
  augment: {zoom: 0.1, rotate: 5, shift: 0.03, flip: true, style: true}
decision: {sensitivity: 0.8}
gate:
  floors: {balanced_accuracy: 0.75, sensitivity: 0.75, specificity: 0.75}
