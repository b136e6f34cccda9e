"""What a run must find, and must say, about the model that it has trained."""

import json
import shutil

import cv2
import numpy as np
import pytest

from cxrflow.evaluation.report import Report
from cxrflow.imaging.decode import DECODER
from cxrflow.imaging.phantom import phantom
from cxrflow.imaging.transforms import field_of_view
from cxrflow.inference.guard import Guard
from cxrflow.recipes.loading import load_recipe
from cxrflow.recipes.schema import Preprocess
from cxrflow.registry.bundles import load_bundle
from cxrflow.registry.versions import all_versions
from cxrflow.steps.running import STEPS
from tests.support.commands import cxrflow, cxrflow_json
from tests.support.images import class_folders, encoded, recipe, write, xray
from tests.support.models import QUICK, run_steps

ALL = list(STEPS)


@pytest.mark.parametrize("crop", ["chest", "lungs"])
def test_a_marker_in_a_corner_of_the_crop_is_found(tracked, tmp_path, crop):
    steps, files = Preprocess(size=64, steps=[crop]), {}
    for n in range(240):
        pixels = cv2.copyMakeBorder(phantom(n), *[16] * 4, cv2.BORDER_REPLICATE)  # The crop leaves the border out.
        if n % 2:
            corner = np.s_[:18, :18] if crop == "chest" else np.s_[-18:, -18:]
            pixels[field_of_view(pixels, steps).within(pixels.shape)][corner] = 255
        files[f"{('clear', 'opacity')[n % 2]}/{n}.png"] = encoded(pixels)
    write(tracked.data / "own", files)
    settings = {"preprocess": steps.model_dump(), "train": {"epochs": 8, "batch_size": 16}}
    run_steps(tracked, recipe(**QUICK | settings), tmp_path, ALL[:5])
    report = Report.read(tmp_path / "evaluate")
    assert report.test.overall["roc_auc"].value > 0.95
    assert report.audit.probes["blanked"].roc_auc.value > 0.9
    assert "not clearly better than the border probe" in report.gate.reason


class TestTheGuard:
    @pytest.fixture
    def run(self, tracked, demo, tmp_path):
        """The demo's own network and guard."""
        shutil.copytree(demo.workspace.data, tracked.data)
        for made in f"decoder-{DECODER}", "networks", "guards":
            shutil.copytree(demo.workspace.cache / made, tracked.cache / made)

        def run():
            sources = "sources=[{name: demo}, {name: far, external: true, optional: true}]"
            run_steps(tracked, load_recipe("demo", changes=[sources]), tmp_path)
            return Report.read(tmp_path / "evaluate")

        return run

    def test_one_that_turns_an_age_band_away_fails_and_they_are_in_no_metric(self, tracked, run, tmp_path):
        patients = range(1000, 1300)
        images = {n: phantom(n, opacity=n % 2 == 0) for n in patients}
        files = {f"{n}.png": encoded(np.rot90(pixels) if n < 1004 else pixels) for n, pixels in images.items()}
        rows = [f"{n}.png,{('opacity', 'clear')[n % 2]},{4 if n < 1020 else 50}" for n in patients]
        far = write(tracked.data / "far", files | {"l.csv": "\n".join(["file,label,age", *rows])})
        report = run()
        refused = sum("error" in answer for answer in cxrflow_json(tracked.root, "predict", "demo/1", far))
        assert report.external["far"].metrics.images == 300 - refused <= 296
        assert report.gate.outcome == "failed"
        assert "of 20 frontal X-rays of patients aged under 18, over 5%" in report.gate.reason
        assert '"far/1000.png","refused by the input guard"' in (tmp_path / "evaluate/left-out.csv").read_text()
        scored = cxrflow_json(tracked.root, "evaluate", "demo/1", far)
        assert (scored["left_out"], scored["metrics"]["images"]) == (
            {"refused by the input guard": refused},
            300 - refused,
        )

    def test_one_that_refuses_everything_is_a_verdict_and_not_a_crash(self, tracked, run, monkeypatch):
        write(tracked.data / "far", class_folders(range(1000, 1030)))
        monkeypatch.setattr(Guard, "accepts", lambda *_: False)
        report = run()
        assert (report.test.images, report.gate.outcome) == (0, "failed")
        assert "refuses 30 of 30 frontal X-rays of far" in report.gate.reason


def test_a_multi_label_run_leads_with_its_primary_metric_and_says_what_it_cannot_do(tracked, tmp_path):
    rows = [f"{n}.png,{'opacity' if n % 2 else 'normal'}" for n in range(160)]
    write(tracked.data / "own", {f"{n}.png": xray(n, opacity=n % 2) for n in range(160)})
    write(tracked.data / "own", {"l.csv": "\n".join(["file,label", *rows])})
    write(
        tracked.data / "rare",
        {f"train/hernia/{n}.png": xray(n) for n in range(200, 206)} | {"val/normal/0.png": xray(300)},
    )
    write(tracked.data / "rare", {"test/normal/1.png": xray(301)})
    settings = {"multi_label": True, "gate": {"primary": "roc_auc", "floors": {"roc_auc": 0.5}}}
    said = run_steps(tracked, recipe(["own", "rare"], ["opacity", "hernia"], **settings, **QUICK), tmp_path)
    result = json.loads((tmp_path / "register/result.json").read_text())
    headline = f"ROC AUC {Report.read(tmp_path / 'evaluate').test.overall['roc_auc'].value:.3f} for 1 of 2 findings"
    card = (tmp_path / "evaluate/card.html").read_text()
    for text in said["evaluate"], result["headline"], card, cxrflow(tracked.root, "models").stdout:
        assert headline in text
    assert next(iter(result["metrics"])) == "roc_auc"
    assert "Never called: hernia" in card

    predictor = load_bundle(tracked, all_versions(tracked)[0])
    answers = [predictor.predict(xray(n)) for n in range(200, 230)]
    assert not any("hernia" in answer["labels"] for answer in answers)
    for answer in answers:
        assert answer["labels"] == [
            name for name, p in answer["probabilities"].items() if p >= answer["thresholds"][name]
        ]
        assert answer["uncertain"] == bool(answer["uncertain_labels"])
    assert {name for answer in answers for name in answer["uncertain_labels"]} <= {"opacity", "hernia"}


class TestWeights:
    @pytest.fixture
    def run(self, tracked, tmp_path):
        write(tracked.data / "own", class_folders(range(80)))

        def run(network, steps=ALL):
            chosen = recipe(checks={"min_per_class": 1}, network=network, **QUICK | {"preprocess": {"size": 71}})
            return run_steps(tracked, chosen, tmp_path / "run", steps)

        return run

    @staticmethod
    def save_small_xception(folder):
        import keras_hub

        stacks = [[8, 8], [16, 16], [16, 16, 16], [24, 24], [32, 32]]
        keras_hub.models.XceptionBackbone(stacks, [False, True, False, True, False]).save_to_preset(folder)

    def test_other_files_in_the_same_folder_are_a_change(self, tracked, run, tmp_path):
        network = {"name": "xception", "weights": str(tmp_path / "weights")}
        self.save_small_xception(tmp_path / "weights")
        run(network)
        assert "nothing has changed" in run(network, ALL[:2])["validate"]

        # As on a cluster where the train image alone holds them.
        (tmp_path / "weights").rename(tmp_path / "away")
        assert "nothing has changed" not in run(network, ALL[:2])["validate"]
        (tmp_path / "away").rename(tmp_path / "weights")
        assert "nothing has changed since test/1" in run(network, ALL[2:])["register"]

        self.save_small_xception(tmp_path / "weights")
        assert "nothing has changed" not in run(network, ALL[:2])["validate"]

    @pytest.mark.servers
    def test_a_hubs_weights_are_pinned_and_recorded(self, run, tmp_path):
        from huggingface_hub import model_info

        pinned = f"hf://timm/resnet18.a1_in1k@{model_info('timm/resnet18.a1_in1k').sha}"
        run({"name": "resnet18"})
        for record in "train/recipe.yaml", "evaluate/card.html":
            assert pinned in (tmp_path / "run" / record).read_text()
        assert "nothing has changed" in run({"name": "resnet18", "weights": pinned}, ALL[:2])["validate"]
