"""Heads, precisions and the papers' protocol, through the steps."""

import csv
import json
import shutil

import cv2
import numpy as np
import pytest

from cxrflow.data.cache.images import Images
from cxrflow.data.manifest import Fold
from cxrflow.evaluation.report import Report
from cxrflow.imaging.decode import DECODER
from cxrflow.imaging.phantom import phantom
from cxrflow.inference.bundle import Bundle
from cxrflow.inference.predictor import Predictor
from cxrflow.inference.runtime import has_bfloat16
from cxrflow.recipes.loading import load_recipe
from cxrflow.registry.bundles import load_bundle
from cxrflow.registry.runs import Run
from cxrflow.registry.versions import all_versions
from cxrflow.steps.running import STEPS
from cxrflow.steps.validate import Checked
from cxrflow.training import guard, precision
from tests.support.images import class_folders, encoded, recipe, write, xray
from tests.support.models import QUICK, altered, run_steps

ALL = list(STEPS)


def assert_evaluated_answers(predictor, workspace, folder):
    rows = list(csv.DictReader((folder / "evaluate/predictions.csv").read_text().splitlines()))
    assert rows
    for row in rows:
        found = predictor.predict((workspace.data / row["file"]).read_bytes())["probabilities"]
        assert found == pytest.approx({name: float(row[f"p({name})"]) for name in found}, abs=1e-5)


def test_another_head_reuses_the_network_and_its_features(tracked, tmp_path):
    write(tracked.data / "own", class_folders(range(80)))
    common = {"checks": {"min_per_class": 1}, **QUICK, "preprocess": {"size": 32, "steps": ["chest", "blur"]}}
    first = run_steps(tracked, recipe(head={"kind": "mlp"}, **common), tmp_path / "a", ALL[:4])["train"]
    second = run_steps(tracked, recipe(head={"kind": "forest", "features": 20}, **common), tmp_path / "b")["train"]
    assert "trained earlier" not in first
    assert "trained earlier" in second
    assert "forest head (0 images embedded" in second
    assert_evaluated_answers(load_bundle(tracked, all_versions(tracked)[0]), tracked, tmp_path / "b")
    assert "Plot: shap-summary" in (tmp_path / "b/evaluate/card.html").read_text()


@pytest.mark.servers
def test_retraining_on_a_frozen_backbone_embeds_only_the_new_images(tracked, tmp_path):
    frozen = recipe(checks={"min_per_class": 1}, network={"name": "resnet18"}, **QUICK)
    write(tracked.data / "own", class_folders(range(80)))
    run_steps(tracked, frozen, tmp_path / "a", ALL[:4])
    write(tracked.data / "own", class_folders(range(80, 90)))
    summary = run_steps(tracked, frozen, tmp_path / "b")["train"]
    before, after = (len(Fold.read(tmp_path / run / "ingest").used("train", "validation")) for run in "ab")
    assert f"({after - before} images embedded, {before} cached)" in summary
    assert_evaluated_answers(load_bundle(tracked, all_versions(tracked)[0]), tracked, tmp_path / "b")


def test_the_guard_is_reused_for_a_little_new_data_and_not_after_a_removal(tracked, tmp_path, monkeypatch):
    monkeypatch.setattr(guard, "MUST_ACCEPT", 0)  # After three steps it accepts what it likes.
    guarded = recipe(checks={"min_per_class": 1}, **QUICK | {"guard": {"steps": 3}})

    def guards():
        run_steps(tracked, guarded, tmp_path, ALL[:3])
        thumbnails = Images.read(tmp_path / "preprocess", guarded.preprocess).thumbnails
        guard.place_guard(guarded, Fold.read(tmp_path / "ingest"), thumbnails, tmp_path, tracked.cache)
        return len(list(tracked.cache.glob("guards/*")))

    write(tracked.data / "own", class_folders(range(80)))
    assert guards() == 1
    larger = {f"opacity/copy-{n}.png": encoded(cv2.resize(phantom(n, opacity=True), (200, 200))) for n in (0, 2, 4, 6)}
    write(tracked.data / "own", class_folders(range(200, 204)) | larger)
    assert guards() == 1
    used = Fold.read(tmp_path / "ingest").used("train")["file"]
    assert used.str.contains("copy-").any()
    (tracked.data / used[~used.str.contains("copy-|/20\\d")].iloc[0]).unlink()
    assert guards() == 2


def test_the_papers_protocol_keeps_copies_lists_absent_classes_and_never_passes(tracked, demo, tmp_path):
    shutil.copytree(demo.workspace.data, tracked.data)
    write(
        tracked.data / "more",
        {f"{('opacity', 'clear')[n % 2]}/{n}.png": xray(7000 + n % 2, opacity=n % 2 == 0) for n in range(40)},
    )
    shutil.move(shutil.copytree(tracked.data / "more", tmp_path / "inner"), tracked.data / "more")  # It holds itself.
    changes = [
        "split.by=image",
        "classes=[opacity, clear, hernia]",
        "guard.steps=0",
        "train.epochs=1",
        "gate.floors={}",
    ]
    run_steps(tracked, load_recipe("demo", ["demo", "more"], changes), tmp_path)
    used = Fold.read(tmp_path / "ingest").used()
    assert used["source"].eq("more").sum() == 40
    assert used[used["source"] == "more"].groupby("hash")["split"].nunique().max() > 1
    assert any(
        note.startswith("class hernia has no images") for note in Checked.read(tmp_path / "validate").validation.notes
    )
    (version,) = all_versions(tracked)
    assert (version.gate, version.aliases) == ("failed", ())
    assert version.tags["gate_reason"].startswith("the data was split by image")


class TestPrecision:
    @pytest.fixture
    def run(self, tracked, demo, tmp_path, monkeypatch):
        """The demo again, on the network that it has trained."""
        shutil.copytree(demo.workspace.data, tracked.data)
        for made in f"decoder-{DECODER}", "networks":
            shutil.copytree(demo.workspace.cache / made, tracked.cache / made)
        monkeypatch.setattr(precision, "has_bfloat16", lambda: False)

        def run(steps, lowest="auto"):
            changed = load_recipe("demo", changes=["guard.steps=0", f"network.precision={lowest}"])
            return run_steps(tracked, changed, tmp_path, steps)

        return run

    def test_bfloat16_is_served_only_by_a_processor_that_has_it(self, tracked, run, predictor, tmp_path, monkeypatch):
        monkeypatch.setattr(precision, "has_bfloat16", has_bfloat16)
        monkeypatch.setattr(precision, "ENOUGH", 10)
        monkeypatch.setattr(precision, "MAY_LOSE", {"roc_auc": 0.05, "balanced_accuracy": 0.05})
        run(ALL, "bfloat16")
        served = load_bundle(tracked, all_versions(tracked)[0])
        expected = "bfloat16" if has_bfloat16() else "float32"
        assert (served.precision, Report.read(tmp_path / "evaluate").precision) == (expected, expected)
        assert not list(served.folder.glob("int8*"))
        assert_evaluated_answers(served, tracked, tmp_path)

        monkeypatch.setattr("cxrflow.inference.predictor.has_bfloat16", lambda: False)
        image = xray(900, opacity=True)
        assert Predictor(served.folder).predict(image) == predictor.predict(image)

    def test_int8_is_evaluated_and_served_and_falls_back_to_float32(
        self, tracked, run, predictor, tmp_path, monkeypatch
    ):
        monkeypatch.setattr(precision, "ENOUGH", 10)
        monkeypatch.setattr(precision, "MAY_LOSE", {"roc_auc": 0.05, "balanced_accuracy": 0.05})
        run(ALL)
        served, report = load_bundle(tracked, all_versions(tracked)[0]), Report.read(tmp_path / "evaluate")
        assert (served.precision, report.precision) == ("int8", "int8")
        assert report.fallback.overall["accuracy"].value > 0.85
        assert any(check.text.startswith("test, in the float32 fallback") for check in report.gate.checks)
        assert "float32 fallback" in (tmp_path / "evaluate/card.html").read_text()
        assert_evaluated_answers(served, tracked, tmp_path)

        fast = Bundle.read(served.folder).fast.model_dump()
        elsewhere = altered(
            served.folder, tmp_path / "elsewhere", fast=fast | {"golden": np.add(fast["golden"], 0.1).tolist()}
        )
        image = xray(900, opacity=True)
        assert Predictor(elsewhere).precision == "float32"
        assert Predictor(elsewhere).predict(image) == predictor.predict(image)

        # Evaluation on such a processor cannot score int8, so int8 must not be registered.
        shutil.copy(elsewhere / "bundle.json", tmp_path / "train/bundle")
        trained = tmp_path / "train/training.json"
        trained.write_text(
            json.dumps(
                json.loads(trained.read_text()) | {"fingerprint": "other", "run_id": Run.start(tracked, "demo", {}).id}
            )
        )
        run(ALL[4:])
        second = load_bundle(tracked, all_versions(tracked)[1])
        assert second.bundle.fast is None
        assert not list(second.folder.glob("int8*"))

    @pytest.mark.parametrize(("enough", "may_lose", "why"), [(10, -1, "int8 against float32"), (10_000, 1, "too few")])
    def test_float32_stays_when_the_rule_is_not_met(self, run, tmp_path, monkeypatch, enough, may_lose, why):
        monkeypatch.setattr(precision, "ENOUGH", enough)
        monkeypatch.setitem(precision.MAY_LOSE, "roc_auc", may_lose)
        run(ALL[:4])
        assert Predictor(tmp_path / "train/bundle").bundle.fast is None
        assert not list(tmp_path.glob("train/bundle/int8*"))
        assert why in json.loads((tmp_path / "train/training.json").read_text())["lineage"]["precision_rule"]
