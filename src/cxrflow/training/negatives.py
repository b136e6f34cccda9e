"""Generated images that are not upright frontal chest X-rays, for the guard to learn from.

Many are made from a real frontal image, so that texture alone cannot tell them from one.
"""

from collections.abc import Callable

import cv2
import numpy as np

from cxrflow.imaging.radiograph import Grey
from cxrflow.imaging.transforms import THUMBNAIL as N
from cxrflow.imaging.transforms import resize

Random = np.random.Generator


def restyle(image: Grey, random: Random) -> Grey:
    """Another hospital's framing, exposure and markers. Applied to frontal images and negatives alike."""
    u = random.random(14)
    warp = cv2.getRotationMatrix2D((N / 2, N / 2), random.normal(0, 5), 0.82 + 0.5 * u[0])
    warp[:, 2] += random.normal(0, 2.5, 2)
    squeeze = 0.85 + 0.3 * u[1]
    warp[0] = warp[0] * squeeze + (0, 0, N / 2 * (1 - squeeze))
    mode = cv2.BORDER_CONSTANT if u[2] < 0.6 else cv2.BORDER_REPLICATE
    image = cv2.warpAffine(image, warp, (N, N), borderMode=mode, borderValue=255 if u[2] < 0.05 else 0)
    if u[3] < 0.15:
        image = cv2.equalizeHist(image)
    elif u[3] < 0.3:
        image = cv2.addWeighted(image, 1.7, cv2.blur(image, (15, 15)), -0.7, 0)
    curve = np.linspace(0, 1, 256) ** np.exp(1.4 * u[4] - 0.7) * (1 + 0.25 * u[5]) - 0.12 * u[6]
    image = cv2.LUT(image, (curve.clip(0, 1) * 255).astype(np.uint8))
    if u[7] < 0.5:
        image = cv2.flip(image, 1)
    if u[8] < 0.4:
        left, top = int(u[9] * N), int(u[10] ** 2 * N)
        image[top : top + 1 + int(4 * u[11]), left : left + 2 + int(8 * u[12])] = 255 if u[13] < 0.7 else 0
    return np.asarray(image)


def hazy(frontal: Grey, random: Random) -> Grey:
    """Disease can white out much of a lung, and that image must still be let through."""
    patch = _shape(random.choice([0.3, 0.7]), random.uniform(0.3, 0.7), *random.uniform(0.12, 0.3, 2), soft=11)
    cover = patch * random.uniform(0.3, 0.9)
    return np.asarray(frontal * (1 - cover) + cover * frontal[N // 2 :, 24:40].mean(), np.uint8)


def childlike(frontal: Grey, random: Random) -> Grey:
    """A small child is held with the arms up: a narrow, bell-shaped trunk between dark margins, with paler lungs."""
    top, bottom, side = N * random.uniform(0, 0.15), N * random.uniform(0.7, 1), N * random.uniform(-0.08, 0.1)
    taper = N * random.uniform(0, 0.15)
    corners = np.array([[side - taper, top], [N - side + taper, top], [N - side, bottom], [side, bottom]], np.float32)
    warp = cv2.getPerspectiveTransform(corners, np.array([[0, 0], [N, 0], [N, N], [0, N]], np.float32))
    image = cv2.warpPerspective(frontal, warp, (N, N), borderMode=cv2.BORDER_REPLICATE).astype(np.float32)
    tissue = image[N // 4 :, 26:38].mean()
    thymus = _shape(0.5, random.uniform(0.3, 0.6), random.uniform(0.1, 0.25), 0.5, soft=7)
    image += (tissue - image).clip(0) * np.maximum(random.uniform(0, 0.5), random.random() * thymus)
    trunk = _shape(0.5, random.uniform(0.4, 0.8), random.uniform(0.36, 0.52), random.uniform(1, 3), soft=7)
    return np.asarray(image * np.maximum(trunk, random.uniform(0, 0.3)), np.uint8)


def turned(frontal: Grey, random: Random) -> Grey:
    if random.random() < 0.8:
        return np.ascontiguousarray(np.rot90(frontal, int(random.integers(1, 4))))
    warp = cv2.getRotationMatrix2D((N / 2, N / 2), random.uniform(45, 315), random.uniform(1, 1.3))
    return np.asarray(cv2.warpAffine(frontal, warp, (N, N)))


def inverted(frontal: Grey, random: Random) -> Grey:
    return 255 - (frontal if random.random() < 0.85 else turned(frontal, random))


def lateral(frontal: Grey, random: Random) -> Grey:
    """One lung field between two walls, with no mediastinum down the middle."""
    frontal = frontal if random.random() < 0.5 else frontal[:, ::-1]
    half = frontal[:, int(random.integers(0, 8)) : int(random.integers(27, 35))]
    image = resize(np.ascontiguousarray(half), N) / 255
    shoulder = _shape(random.uniform(0.3, 0.7), random.uniform(-0.1, 0.1), 0.4, random.uniform(0.2, 0.45), soft=15)
    heart = _shape(random.uniform(0.3, 0.7), random.uniform(0.55, 0.8), *random.uniform(0.12, 0.25, 2), soft=11)
    image += (1 - image) * (random.uniform(0, 0.8) * shoulder + random.uniform(0, 0.6) * heart).clip(0, 1)
    body = _shape(0.5, random.uniform(0.55, 0.75), random.uniform(0.33, 0.55), random.uniform(0.7, 1.2), soft=5)
    return np.asarray(image * body * 255, np.uint8)


def ct_slice(frontal: Grey, random: Random) -> Grey:
    """An oval of even tissue, with two sharply bounded lungs, a heart in front and a vertebra behind."""
    width, height = random.uniform(0.42, 0.7), random.uniform(0.3, 0.58)
    tissue, air = random.uniform(0.45, 0.95), random.uniform(0, 0.3)
    lungs = _shape(0.5, 0.5, width * random.uniform(0.7, 0.88), height * random.uniform(0.68, 0.88))
    lungs *= 1 - _shape(0.5, 0.5, random.uniform(0.02, 0.07), 1)
    lungs *= 1 - _shape(random.uniform(0.48, 0.58), 0.5 - 0.3 * height, *random.uniform(0.2, 0.48, 2) * height)
    vertebra = _shape(0.5, 0.5 + 0.6 * height, random.uniform(0.06, 0.11), 0.3 * height)
    lungs *= 1 - vertebra
    markings = air + random.uniform(0, 0.5) * _clouds(random, 8) * _clouds(random, 32)
    flesh = tissue + 0.15 * (_clouds(random, 16) - 0.5) + random.uniform(0, 0.3) * vertebra
    body = _shape(0.5, 0.5, width, height)
    image = body * (lungs * markings + (1 - lungs) * flesh) + (1 - body) * air * random.random()
    return np.asarray(image.clip(0, 1) * 255, np.uint8)


def limb(frontal: Grey, random: Random) -> Grey:
    """Bones inside soft tissue, on black."""
    image = np.zeros((N, N), np.uint8)
    for _ in range(int(random.integers(1, 6))):
        start, end = random.integers(N // 8, 7 * N // 8, 2).tolist(), random.integers(-N, 2 * N, 2).tolist()
        if random.random() < 0.5:
            start, end = [start[0], -5], [start[0] + int(random.normal(0, 5)), N]
        layer = np.zeros_like(image)
        for shade, widest in (random.uniform(40, 150), 36), (random.uniform(150, 255), 10):
            cv2.line(layer, start, end, shade, int(random.integers(widest // 4, widest)))
        image = np.maximum(image, layer)
    return np.asarray(cv2.blur(image, (3, 3)) * (0.7 + 0.3 * _clouds(random, 8)), np.uint8)


def fragment(frontal: Grey, random: Random) -> Grey:
    """A shoulder, an abdomen or a stretch of spine."""
    height, width = random.integers(N // 6, int(0.4 * N)), random.integers(N // 6, int(0.55 * N))
    if random.random() < 0.25:
        return resize(np.ascontiguousarray(frontal[-N // 5 :]), N)
    top, left = random.integers(N - height), random.integers(N - width)
    return resize(np.ascontiguousarray(frontal[top : top + height, left : left + width]), N)


def document(frontal: Grey, random: Random) -> Grey:
    page = np.full((2 * N, 2 * N), int(random.integers(200, 256)), np.uint8)
    pitch, margin = int(random.integers(3, 14)), int(random.integers(2, 30))
    for top in range(margin, int(random.integers(N, 2 * N)), pitch):
        line = page[top : top + max(1, pitch // 2), margin : int(random.integers(N, 2 * N))]
        line[random.random(line.shape) < 0.5] = 30
    return resize(page if random.random() < 0.75 else 255 - page, N)


def photograph(frontal: Grey, random: Random) -> Grey:
    """Overlapping shapes of every size under uneven light, which has the statistics of a scene."""
    image = (_clouds(random, int(random.integers(2, 6))) * 255).astype(np.uint8)
    for x, y, size, stretch, angle, shade, kind in random.random((int(random.integers(2, 30)), 7)).tolist():
        centre, axes = (int(x * N), int(y * N)), (1 + int(size**3 * N / 2), 1 + int(size**3 * N * stretch))
        if kind < 0.6:
            cv2.ellipse(image, centre, axes, angle * 180, 0, 360, shade * 255, -1)
        else:
            cv2.rectangle(image, (*centre, *axes), shade * 255, -1)
    image = cv2.blur(image, (int(random.integers(1, 5)),) * 2)
    return np.asarray(image * (0.65 + 0.35 * _clouds(random, int(random.integers(4, N)))), np.uint8)


def noise(frontal: Grey, random: Random) -> Grey:
    return np.asarray(_clouds(random, int(2 ** random.uniform(1, 6))) * 255, np.uint8)


NEGATIVES: tuple[Callable[[Grey, Random], Grey], ...] = (
    *(turned, turned, inverted, inverted, lateral, lateral, lateral, ct_slice, ct_slice),
    *(limb, fragment, document, photograph, photograph, noise),
)


def _shape(x: float, y: float, *radii: float, soft: int = 2) -> np.ndarray:
    canvas = np.zeros((N, N), np.float32)
    cv2.ellipse(canvas, (int(x * N), int(y * N)), [int(radius * N) for radius in radii], 0, 0, 360, 1, -1)
    return np.asarray(cv2.blur(canvas, (soft, soft)))


def _clouds(random: Random, cells: int) -> np.ndarray:
    return np.asarray(cv2.resize(random.random((cells, cells), np.float32), (N, N)))
