name: demo
model: demo
description: The first paper's network on small synthetic phantoms. It knows nothing about real X-rays.
classes: [opacity, clear]
sources:
  - name: demo
public_data: true
preprocess: {size: 48}
network: {name: cnn9}
train:
  epochs: 14
  augment: {flip: true}
guard: {steps: 400}
gate:
  floors: {balanced_accuracy: 0.85, sensitivity: 0.8, specificity: 0.8}
