extends: findings-cnn-adam
description: The second paper's 24 classes and OpenCV chain, trained with SGD.
train: {optimizer: sgd, learning_rate: 0.01, l2: 0.0005}
