import cv2
import numpy as np
import pytest
from scipy.special import logit

from cxrflow.errors import CxrflowError, ImageError
from cxrflow.imaging.phantom import phantom
from cxrflow.imaging.transforms import prepare
from cxrflow.inference.bundle import FORMAT
from cxrflow.inference.predictor import Predictor
from cxrflow.inference.rise import saliency
from tests.support.images import dicom, encoded
from tests.support.models import altered


def document():
    page = np.full((600, 800), 255, np.uint8)
    for line in range(14):
        cv2.putText(page, "The heart is normal in size. No effusion."[line:], (40, 60 + 38 * line), 0, 1, 0, 2)
    return page


NOT_XRAYS = {
    "document": encoded(document()),
    "blank": encoded(np.full((200, 200), 90, np.uint8)),
    "noise": encoded(np.random.default_rng(0).integers(256, size=(200, 200), dtype=np.uint8)),
    "turned": encoded(np.rot90(phantom(900))),
    "inverted": encoded(255 - phantom(900)),
    "strip": encoded(cv2.resize(phantom(900), (600, 60))),
    "tagged CT": dicom(phantom(900), Modality="CT"),
    "tagged lateral": dicom(phantom(900), ViewPosition="LL"),
    "tagged knee": dicom(phantom(900), BodyPartExamined="KNEE"),
}


@pytest.mark.parametrize("kind", NOT_XRAYS)
def test_what_is_not_a_chest_xray_is_refused(predictor, kind):
    with pytest.raises(ImageError) as refusal:
        predictor.predict(NOT_XRAYS[kind])
    assert refusal.value.code == "not_a_chest_xray"


def test_a_bundle_that_is_corrupt_newer_or_wrong_does_not_load(bundle, tmp_path):
    with (altered(bundle, tmp_path / "corrupt") / "network.bin").open("r+b") as weights:
        weights.write(b"rot")
    altered(bundle, tmp_path / "newer", format=FORMAT + 1, novelty=1)
    altered(bundle, tmp_path / "wrong", golden=[[0.0, 0.0]] * 4)
    (altered(bundle, tmp_path / "unguarded") / "guard.xml").unlink()
    causes = {"corrupt": "network.bin", "newer": "upgrade cxrflow", "wrong": "golden", "unguarded": "guard.xml"}
    for name, cause in causes.items():
        with pytest.raises(CxrflowError, match=cause):
            Predictor(tmp_path / name)


@pytest.mark.parametrize(
    ("chances", "labels", "doubted"),
    [([0.55, 0.01], ["a"], ["a"]), ([0.99, 0.45], ["a"], ["b"]), ([0.01, 0.99], ["b"], [])],
)
def test_a_multi_label_answer_names_just_the_findings_in_doubt(bundle, tmp_path, chances, labels, doubted):
    calibration = {"multi_label": True, "scale": 1e-6, "bias": logit(chances).tolist(), "thresholds": [0.5, 0.5]}
    predictor = Predictor(altered(bundle, tmp_path / "fixed", classes=["a", "b"], calibration=calibration))
    answer = predictor.predict(encoded(phantom(900)))
    assert (answer["labels"], answer["uncertain_labels"], answer["uncertain"]) == (labels, doubted, bool(doubted))
    assert answer["thresholds"] == {"a": 0.5, "b": 0.5}


def test_saliency_finds_a_planted_lesion_and_beats_a_random_map(predictor):
    hits, leads, random = 0, [], np.random.default_rng(0)
    for patient in range(900, 906):
        sick, well = (prepare(phantom(patient, opacity=flag), predictor.bundle.preprocess) for flag in (True, False))
        weights = saliency(predictor, sick, "opacity")
        hits += cv2.dilate((sick > well + 5).astype(np.uint8), np.ones((3, 3))).flat[weights.argmax()]

        def insertion_less_deletion(importance, sick=sick, well=well):
            rank = (-importance).argsort(axis=None).argsort().reshape(sick.shape) / sick.size
            cuts = np.linspace(0, 1, 21)
            inserted = [predictor.scorer(np.where(rank < cut, sick, well))[0] for cut in cuts]
            return np.mean(inserted) - np.mean([predictor.scorer(np.where(rank < cut, well, sick))[0] for cut in cuts])

        leads.append(insertion_less_deletion(weights) - insertion_less_deletion(random.random(sick.shape)))
    assert hits >= 5
    assert np.median(leads) > 1
