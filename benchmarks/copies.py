"""How many planted copies are found, and how many images are wrongly merged.

python -m benchmarks.copies FOLDER_OF_SOURCES
"""

import sys
import tempfile
from collections import Counter
from itertools import combinations
from pathlib import Path

import cv2
import numpy as np

from cxrflow.data.cache.pixels import file_hash
from cxrflow.data.cache.scan import scan
from cxrflow.data.splitting.duplicates import find_copies
from cxrflow.imaging.decode import decode
from cxrflow.imaging.folders import image_files

SOURCES = ("actualmed", "cohen", "kermany", "nih", "radiography", "shenzhen")
# These were collected apart from one another, so no image of one is a copy of another's.
INDEPENDENT = ("actualmed", "cohen", "kermany", "nih", "shenzhen")


def padded(pixels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    bars = [(0, 0), (int(random.uniform(0.03, 0.17) * len(pixels)),) * 2]
    return np.pad(pixels, random.permutation(bars), constant_values=random.choice([0, 255]))


def turned(pixels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    size = pixels.shape[::-1]
    return cv2.warpAffine(pixels, cv2.getRotationMatrix2D(np.divide(size, 2), random.uniform(-15, 15), 1), size)


CHANGES = {
    "padded": padded,
    "inverted": lambda pixels, _: 255 - pixels,
    "mirrored": lambda pixels, _: cv2.flip(pixels, 1),
    "turned": turned,
}


def altered_copy(data: bytes, random: np.random.Generator, crop: float, change: str = "") -> bytes:
    """Cropped, resized, changed in gamma and contrast, and saved as a JPEG, all at once."""
    pixels = decode(data).pixels
    pixels = CHANGES[change](pixels, random) if change else pixels
    top, bottom, left, right = (random.uniform(0, crop, 4) * np.repeat(pixels.shape, 2)).astype(int)
    pixels = pixels[top : len(pixels) - bottom, left : pixels.shape[1] - right]
    scale = random.uniform(0.6, 1.3)
    pixels = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    shades = ((pixels / 255) ** random.uniform(0.7, 1.4) - 0.5) * random.uniform(0.75, 1.25) + 0.5
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(55, 95))]
    return bytes(cv2.imencode(".jpg", (shades.clip(0, 1) * 255).astype(np.uint8), quality)[1])


def exposures(files: list[Path], cache: Path) -> dict[Path, int]:
    hashes = {file: file_hash(file) for file in files}
    scan({key: file for file, key in hashes.items()}, cache)
    # As the readers of these two sets mark them.
    republished = [key for file, key in hashes.items() if {"cohen", "COVID"} & set(file.parts)]
    found = find_copies(hashes.values(), cache, republished, keep=True)
    return {file: found[key] for file, key in hashes.items()}


def share_found(files: list[Path], scratch: Path, crop: float, count: int, seed: int, change: str = "") -> float:
    random, copies = np.random.default_rng(seed), {}
    for at in random.choice(len(files), count, replace=False):
        copies[files[at]] = scratch / f"{change}{crop}-{at}.jpg"
        copies[files[at]].write_bytes(altered_copy(files[at].read_bytes(), random, crop, change))
    found = exposures([*files, *copies.values()], scratch / "cache")
    return float(np.mean([found[original] == found[copy] for original, copy in copies.items()]))


def pairs(found: dict[Path, int]) -> list[tuple[Path, Path]]:
    members: dict[int, list[Path]] = {}
    for file, exposure in found.items():
        members.setdefault(exposure, []).append(file)
    return [pair for files in members.values() for pair in combinations(files, 2)]


def main(root: Path) -> None:
    files = image_files([root / name for name in SOURCES])
    with tempfile.TemporaryDirectory() as scratch:
        merged = pairs(exposures(files, Path(scratch) / "cache"))
        counts = Counter(tuple(file.relative_to(root).parts[0] for file in pair) for pair in merged)
        for (first, second), count in sorted(counts.items()):
            print(f"{first} and {second}: {count} pairs")
        wrong = sum(count for pair, count in counts.items() if len(set(pair) & set(INDEPENDENT)) == 2)
        print(f"pairs across independent sources, among {len(files)} images: {wrong}")
        nih = [pair for pair in merged if all(file.parent.parent.name == "nih" for file in pair)]
        print(f"pairs of different NIH patients: {[(a.name, b.name) for a, b in nih if a.name[:8] != b.name[:8]]}")
        for crop in 0.06, 0.1:
            print(f"planted copies found, up to {crop:.0%} cut from each side: ", end="")
            print(f"{share_found(files, Path(scratch), crop, 1000, seed=int(crop * 1000)):.1%}")
        for seed, change in enumerate(CHANGES):
            print(f"planted copies found, {change}: {share_found(files, Path(scratch), 0, 250, seed, change):.1%}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
