model: findings-24
description: The second paper's 24 classes and OpenCV chain, trained with Adam.
classes: [normal, infiltration, effusion, atelectasis, nodule, mass, pneumothorax, consolidation, pleural-thickening,
          cardiomegaly, emphysema, edema, fibrosis, pneumonia, covid-19, hernia, streptococcus, ards, pneumocystis, sars,
          e.coli, chlamydophila, legionella, klebsiella]
sources:
  - {name: nih}
  - {name: cohen}
  - {name: actualmed, external: true, optional: true}
checks: {min_per_class: 0}  # Several of the paper's classes have under five images.
split: {given: false}  # The paper makes its own.
preprocess:
  size: 220
  steps: [blur, open, close, otsu, dilate, distance, foreground]
network: {name: cnn24}
train:
  epochs: 50
  patience: 10
  optimizer: adam
  learning_rate: 0.001
  l2: 0.0002
  augment: {zoom: 0.1, rotate: 10, shift: 0.05, flip: true}
gate:
  floors: {roc_auc: 0.7}
  primary: roc_auc
