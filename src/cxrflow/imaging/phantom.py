"""Synthetic chest phantoms: drawings with ribs, lungs and a heart. They are not X-rays of anyone.

Only arithmetic that IEEE 754 defines exactly is used, so a seed gives the same bytes on every machine.
"""

import random

import cv2
import numpy as np
from numpy.typing import NDArray

from cxrflow.imaging.radiograph import Grey, to_bytes

Field = NDArray[np.float64]


def phantom(patient: int, visit: int = 0, opacity: bool = False, size: int = 128) -> Grey:
    """A patient keeps their anatomy from visit to visit; position, exposure and noise change."""
    body, exposure = random.Random(f"body {patient}"), random.Random(f"exposure {patient} {visit}")
    line = (np.arange(size) * 2 + 1) / size - 1
    zoom, tilt = exposure.uniform(0.94, 1.06), exposure.uniform(-0.05, 0.05)
    x = (line[None, :] + tilt * line[:, None]) * zoom + exposure.uniform(-0.04, 0.04)
    y = (line[:, None] - tilt * line[None, :]) * zoom + exposure.uniform(-0.04, 0.04)

    def blob(centre_x: float, centre_y: float, width: float, height: float, edge: float) -> Field:
        across, down = (x - centre_x) / width, (y - centre_y) / height
        return np.asarray(np.clip((1 - across * across - down * down) / edge, 0, 1))

    girth, reach = body.uniform(0.3, 0.36), body.uniform(0.62, 0.72)
    trunk = np.maximum(blob(0, 0.3, 0.6 + girth, 1.5, 0.3), blob(0, -0.62, 1.25, 0.3, 0.6))
    trunk = np.maximum(trunk * np.clip((y + 0.95) * 5, 0, 1), blob(0, -0.9, 0.26, 0.6, 0.5))
    lungs = blob(-0.39, 0.02, girth, reach, 0.3) + blob(0.39, 0.04, girth, reach, 0.3)
    heart = blob(body.uniform(0.08, 0.16), 0.3, body.uniform(0.26, 0.36), 0.3, 0.35)
    belly = np.maximum(blob(-0.36, 0.9, 0.56, body.uniform(0.38, 0.48), 0.2), blob(0.4, 0.95, 0.55, 0.4, 0.2))
    lungs *= (1 - heart) * (1 - belly)

    arc = np.abs(x) - 0.3
    rung = (y - body.uniform(0.5, 1.0) * arc * arc + 3) * body.uniform(4.5, 6) + body.random()
    ribs = np.clip(1 - np.abs(rung - np.floor(rung) - 0.5) * 4, 0, 1)
    spine = np.clip(1 - np.abs(x) * 8, 0, 1)
    image = 0.06 + trunk * (0.52 + 0.16 * spine + 0.12 * belly + 0.1 * heart) - lungs * (0.4 - 0.13 * ribs)
    image += (0.06 + 0.08 * lungs) * trunk * _texture(exposure, 36, size)
    if opacity:
        for side in exposure.choice([(-1,), (1,), (-1, 1), (-1, 1)]):
            patch = blob(side * exposure.uniform(0.36, 0.5), exposure.uniform(-0.3, 0.2), 0.24, 0.26, 0.8)
            image += patch * lungs * exposure.uniform(0.26, 0.4)
    image = image * exposure.uniform(0.9, 1.1) + exposure.uniform(-0.03, 0.03)
    return to_bytes(image + 0.02 * _texture(exposure, size, size))


def _texture(source: random.Random, cells: int, size: int) -> Field:
    coarse = np.frombuffer(source.randbytes(cells * cells), np.uint8).reshape(cells, cells)
    return np.asarray(cv2.resize(coarse, (size, size), interpolation=cv2.INTER_LINEAR_EXACT) / 255 - 0.5)
