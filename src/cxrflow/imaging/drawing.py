"""A picture of each stage of a recipe's preprocessing, and of the regions that thresholding finds."""

from dataclasses import dataclass

import cv2
import numpy as np

from cxrflow.imaging.radiograph import Grey
from cxrflow.imaging.transforms import otsu, stages
from cxrflow.recipes.schema import Preprocess

PANEL, CAPTION, COLUMNS = 300, 28, 5
SMALLEST_REGION = 0.005  # Of the image.
_BLUE, _GREEN, _RED, _YELLOW, _WHITE = (255, 128, 0), (0, 255, 0), (0, 0, 255), (0, 255, 255), (255, 255, 255)


@dataclass(frozen=True)
class Drawing:
    picture: Grey  # In BGR.
    stages: list[str]
    regions: int


def draw_stages(pixels: Grey, steps: Preprocess) -> Drawing:
    found = list(stages(pixels, steps))
    names = [name for name, _ in found]
    # The regions are those of the recipe's own threshold, or of one put at its end.
    grey = _enlarged(found[names.index("otsu") - 1 if "otsu" in names else -1][1])
    outlines, _ = cv2.findContours(otsu(grey), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    regions = [outline for outline in outlines if cv2.contourArea(outline) >= SMALLEST_REGION * grey.size]

    contours, shapes = cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR), cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR)
    cv2.drawContours(contours, regions, -1, _YELLOW, 2)
    for region in regions:
        cv2.rectangle(shapes, cv2.boundingRect(region), _GREEN, 5)  # Wider, since the next may lie on it.
        cv2.polylines(shapes, [cv2.boxPoints(cv2.minAreaRect(region)).round().astype(np.int32)], True, _RED, 2)
        (x, y), radius = cv2.minEnclosingCircle(region)
        cv2.circle(shapes, (round(x), round(y)), round(radius), _BLUE, 2)

    panels = [(name, cv2.cvtColor(_enlarged(image), cv2.COLOR_GRAY2BGR)) for name, image in found]
    return Drawing(_sheet([*panels, ("contours", contours), ("boxes and circles", shapes)]), names, len(regions))


def _enlarged(pixels: Grey) -> Grey:
    return np.asarray(cv2.resize(pixels, (PANEL, PANEL), interpolation=cv2.INTER_AREA))


def _sheet(panels: list[tuple[str, Grey]]) -> Grey:
    height = PANEL + CAPTION
    sheet = np.full((-(-len(panels) // COLUMNS) * height, min(len(panels), COLUMNS) * PANEL, 3), 48, np.uint8)
    for at, (name, panel) in enumerate(panels):
        top, left = at // COLUMNS * height, at % COLUMNS * PANEL
        sheet[top + CAPTION : top + height, left : left + PANEL] = panel
        cv2.putText(sheet, name, (left + 6, top + 20), cv2.FONT_HERSHEY_SIMPLEX, 0.6, _WHITE, 1, cv2.LINE_AA)
    return sheet
