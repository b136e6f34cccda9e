"""What is recorded of each epoch."""

from collections.abc import Sequence

import numpy as np

Epoch = dict[str, float]


def best_epoch(history: Sequence[Epoch]) -> int:
    return 1 + int(np.argmin([epoch["val_loss"] for epoch in history]))
