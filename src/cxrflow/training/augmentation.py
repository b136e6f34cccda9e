"""Random changes to a training image, of the kinds that do not alter its label."""

import math

import cv2
import numpy as np

from cxrflow.imaging.radiograph import Grey
from cxrflow.recipes.schema import Augment

MARKERS = ("R", "L", "D", "AP", "PORTABLE")


def augment(pixels: Grey, steps: Augment, random: np.random.Generator) -> Grey:
    if steps.flip and random.random() < 0.5:
        pixels = cv2.flip(pixels, 1)
    if steps.zoom or steps.rotate or steps.shift:
        zoom, angle, *shift = random.uniform(-1, 1, 4) * (steps.zoom, steps.rotate, steps.shift, steps.shift)
        centre = (len(pixels) - 1) / 2
        warp = cv2.getRotationMatrix2D((centre, centre), angle, 1 + zoom)
        warp[:, 2] += np.multiply(shift, len(pixels))
        pixels = cv2.warpAffine(pixels, warp, pixels.shape, borderMode=cv2.BORDER_REPLICATE)
    return _restyled(pixels, random) if steps.style else pixels


def _restyled(pixels: Grey, random: np.random.Generator) -> Grey:
    """As another hospital might have processed, marked and saved it."""
    size, u = len(pixels), random.random(11).tolist()
    x = pixels.astype(np.float32)
    x += (2.2 * u[0] - 1) * (x - cv2.GaussianBlur(x, (0, 0), 0.6 + 1.2 * u[1]))  # Sharpness.
    x += (u[2] - 0.35) * (x - cv2.blur(x, (size // 8, size // 8)))  # Local contrast.
    x = (x.clip(0, 255) / 255) ** math.exp(u[3] - 0.5) * 255 * (0.75 + 0.35 * u[4]) + 30 * (u[5] - 0.4)  # Exposure.
    pixels = (x + 4 * u[6] ** 2 * random.standard_normal(x.shape, np.float32)).clip(0, 255).astype(np.uint8)
    if u[7] < 0.5:
        pixels = cv2.imdecode(cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, int(40 + 100 * u[7])])[1], 0)
    if u[8] < 0.5:
        place = int(0.9 * size * u[9]), int(12 + 0.5 * size * u[10] ** 2)
        cv2.putText(pixels, str(random.choice(MARKERS)), place, cv2.FONT_HERSHEY_SIMPLEX, 0.45, 255, 1, cv2.LINE_AA)
    return pixels
