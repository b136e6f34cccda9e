import cv2
import numpy as np
import pytest

from cxrflow.imaging.drawing import draw_stages
from cxrflow.imaging.lungs import find_lungs
from cxrflow.imaging.phantom import phantom
from cxrflow.imaging.transforms import field_of_view, prepare, stages, thumbnail
from cxrflow.inference.rise import overlay
from cxrflow.recipes.loading import load_recipe
from cxrflow.recipes.schema import Preprocess
from tests.support.images import gap

LUNGS = Preprocess(steps=["lungs", "standardize"])


def test_the_second_papers_chain_leaves_the_cores_of_the_dark_regions():
    image = np.full((220, 220), 200, np.uint8)
    for centre in (60, 110), (160, 110):
        cv2.circle(image, centre, 35, 40, -1)
    image[10, 10] = 0
    found = dict(stages(image, load_recipe("findings-cnn-adam").preprocess))
    assert list(found) == ["resize", "blur", "open", "close", "otsu", "dilate", "distance", "foreground"]
    areas = {name: np.count_nonzero(found[name]) for name in ("otsu", "dilate", "foreground")}
    assert areas["otsu"] == pytest.approx(2 * np.pi * 35**2, rel=0.05)
    assert areas["foreground"] < areas["otsu"] < areas["dilate"]
    assert found["distance"][110, 60] == 255
    assert cv2.connectedComponents(found["foreground"])[0] == 3  # With the background.

    drawing = draw_stages(image, load_recipe("findings-cnn-adam").preprocess)
    assert drawing.regions == 2
    colours = set(map(tuple, drawing.picture.reshape(-1, 3).tolist()))
    assert {(0, 255, 255), (0, 255, 0), (0, 0, 255), (255, 128, 0)} <= colours


def test_the_lung_box_follows_the_chest_and_a_marker_outside_it_is_cut_away():
    chest = phantom(3, size=200)
    framed = cv2.copyMakeBorder(chest, 0, 40, 20, 20, cv2.BORDER_REPLICATE)
    np.testing.assert_allclose(
        np.multiply(find_lungs(framed, 0), 240) - (20, 0, 20, 0), np.multiply(find_lungs(chest, 0), 200), atol=14
    )
    marked = framed.copy()
    marked[-12:, :12] = 255
    assert np.abs(prepare(marked, LUNGS).astype(int) - prepare(framed, LUNGS)).mean() < 2


def test_exposure_and_a_flat_image():
    chest, standardize = phantom(3), Preprocess(steps=["standardize"])
    assert gap(prepare(chest, standardize), prepare((chest * 0.7 + 30).astype(np.uint8), standardize)) <= 4
    for steps in LUNGS, load_recipe("findings-cnn-adam").preprocess:
        assert np.ptp(prepare(np.full((50, 70), 9, np.uint8), steps)) == 0


def test_saliency_is_drawn_where_the_crop_was():
    chest = phantom(3, size=256)
    coloured = np.ptp(overlay(chest, np.ones((8, 8)), LUNGS), axis=2) > 0
    rows, columns = np.nonzero(coloured)
    box = columns.min(), rows.min(), columns.max(), rows.max()
    np.testing.assert_allclose(np.divide(box, 256), field_of_view(thumbnail(chest), LUNGS), atol=0.02)
    assert 0.2 < coloured.mean() < 0.8
