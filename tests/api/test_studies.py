"""`new`, `crossval` and `calibrate`."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from cxrflow import CxrflowError, Workspace
from cxrflow.data.cache.pixels import prepared_store
from cxrflow.data.splitting.dealing import by_site, holding_out
from cxrflow.imaging.phantom import phantom
from cxrflow.inference.bundle import HEAD, INDEX, SEEN, checksums
from cxrflow.inference.runtime import CompiledNetwork
from cxrflow.recipes.loading import load_recipe
from cxrflow.registry.connection import connect
from tests.support.commands import cxrflow, cxrflow_json
from tests.support.images import class_folders, encoded, fold_of, recipe, write, xray
from tests.support.models import run_steps
from tests.support.onnx_models import on_features


@pytest.fixture
def here(tracked):
    return Workspace(tracked.root, in_process=True)


def labelled(labels):
    """A source with a table, from each image's label."""
    table = pd.DataFrame({"file": [f"{n}.png" for n in range(len(labels))], "label": labels}).to_csv(index=False)
    return {f"{n}.png": xray(n) for n in range(len(labels))} | {"labels.csv": table}


@pytest.mark.parametrize(
    ("counts", "classes", "multi_label", "said"),
    [
        ({"TB": 60, "Normal": 60}, ("normal", "tb"), False, "Patient groups: normal 60, tb 60"),
        ({"0": 40, "1": 60, "2": 3}, ("1", "0"), False, "too few to learn and test: '2' 3"),
        ({"yes: [#]": 24, "no": 24}, ("yes:-[#]", "no"), False, "too few to pass the gate"),
        ({"TB": 100, "TB|Edema": 10, "Normal": 100}, ("normal", "tb"), False, "two of these classes is left out"),
        ({"Mass": 30, "Mass|Edema": 30, "No Finding": 30}, ("edema", "mass"), True, "33% of the images have several"),
    ],
)
def test_a_new_recipe_fits_its_source_and_says_why(here, counts, classes, multi_label, said):
    write(here.home.data / "own", labelled(np.repeat(list(counts), list(counts.values()))))
    write(here.home.data / "other", class_folders(range(500, 504)))
    path = here.new("study", "own")
    drafted = load_recipe(str(path))
    assert (drafted.classes, drafted.multi_label, drafted.model) == (classes, multi_label, "study")
    assert drafted.network == load_recipe("findings" if multi_label else "covid").network
    assert said in path.read_text()
    assert here.check(path).ok
    assert not here.home.splits.exists()


def test_new_overwrites_nothing_and_says_what_a_source_lacks(here):
    write(here.home.data / "own", class_folders(range(8)))
    write(here.home.root, {"mine.yaml": "kept"})
    wrong = {
        "is there already": ("mine", "own"),
        "there is no source absent": ("a", "absent"),
        "a name of letters": ("../a", "own"),
        "two labels with 10 patient groups each.*own has: clear 4, opacity 4": ("a", "own"),
    }
    for cause, arguments in wrong.items():
        with pytest.raises(CxrflowError, match=cause):
            here.new(*arguments)
    assert [path.read_text() for path in here.home.root.glob("*.yaml")] == ["kept"]


def hospitals(workspace):
    """Two visits of each patient. The last patient of A was also seen at B, and D is too small for a fold."""
    rows = [
        (f"{n}-{visit}.png", ("opacity", "clear")[n % 2], n, "B" if (n, visit) == (39, 1) else "ABCD"[n // 40])
        for n in range(124)
        for visit in range(2)
    ]
    table = pd.DataFrame(rows, columns=["file", "label", "patient", "site"])
    files = {file: xray(n, int(file[-5]), n % 2 == 0) for file, _, n, _ in rows}
    write(workspace.data / "own", files | {"labels.csv": table.to_csv(index=False)})


def test_crossval_answers_once_for_each_patient_and_reads_no_test_image(here, tmp_path, monkeypatch):
    hospitals(here.home)
    asked, calls, real = recipe(**on_features(tmp_path)), [], CompiledNetwork.__call__
    monkeypatch.setattr(CompiledNetwork, "__call__", lambda *given: calls.append(1) or real(*given))
    found = here.crossval(asked, folds=3)
    fold, table = fold_of(here.home, asked), found.predictions
    assert sorted(table["file"]) == sorted(fold.used("train", "validation")["file"])
    assert table.groupby("patient")["fold"].nunique().max() == 1
    assert np.ptp(pd.crosstab(table["fold"], table["truth"]).to_numpy(), axis=0).max() <= 2
    test = list(fold.used("test")["hash"])
    assert prepared_store(here.home.cache, asked.preprocess, {})[0].missing(test) == test
    assert len(calls) < 2.3 * len(table)  # Each image as it is, and with its lungs blanked.

    low, high = found.intervals["roc_auc"]
    assert low < found.metrics["roc_auc"] <= high
    assert found.metrics["roc_auc"] == pytest.approx(roc_auc_score(table["truth"] == "opacity", table["p(opacity)"]))
    assert found.metrics["roc_auc"] > 0.9 > found.probes.loc["border", "roc_auc"]
    for name, part in table.groupby("fold"):
        assert found.folds.loc[name, "accuracy"] == pytest.approx((part["truth"] == part["answer"]).mean())
    assert "pooled over 3 folds" in repr(found)

    assert not here.models()
    assert not here.home.splits.exists()
    with connect(here.home) as client:
        (run,) = client.search_runs([client.get_experiment_by_name("cxrflow").experiment_id])
        assert [file.path for file in client.list_artifacts(run.info.run_id)] == ["crossval.json"]
    assert (run.info.status, run.data.metrics["crossval/roc_auc"]) == ("FINISHED", found.metrics["roc_auc"])


def test_crossval_leaves_each_site_out_from_the_command_line(here, tmp_path):
    hospitals(here.home)
    write(tmp_path, {"mine.yaml": recipe(**on_features(tmp_path)).model_dump_json()})
    found = cxrflow_json(here.home.root, "crossval", tmp_path / "mine.yaml", "--by", "site", "--with-test")
    assert {fold["fold"]: fold["images"] for fold in found["folds"]} == {"(small sites)": 8, "A": 79, "B": 81, "C": 80}
    assert [fold["roc_auc"] is None for fold in found["folds"]] == [True, False, False, False]
    assert len(pd.read_csv(found["predictions"])) == 248
    shown = cxrflow(here.home.root, "crossval", tmp_path / "mine.yaml").stdout
    assert all(words in shown for words in ("Pooled over", "border_roc_auc", "predictions.csv"))


def test_a_patient_of_the_held_out_site_is_not_trained_on_elsewhere(workspace):
    hospitals(workspace)
    fold = fold_of(workspace, recipe())
    rows = fold.rows[fold.rows["split"].notna()]
    for _, part in holding_out(fold, rows, by_site(rows, 10), recipe().split):
        assert part.used().groupby("patient")["split"].nunique().max() == 1
        assert set(part.used("test")["site"]).isdisjoint(part.used("train", "validation")["site"])


def test_a_site_is_held_out_however_its_name_is_capitalised():
    rows = pd.DataFrame({"site": ["North", "NORTH", "South"], "source": "own", "group": [*"abc"], "stand_in": False})
    assert {name: list(held) for name, held in by_site(rows, 1).items()} == {
        "North": [True, True, False],
        "South": [False, False, True],
    }


def test_crossval_tries_the_network_first_and_says_what_the_data_lacks(here, tmp_path):
    write(here.home.data / "own", class_folders(range(60)))
    asked = recipe(classes=("opacity", "clear", "typo"), **on_features(tmp_path))
    with pytest.raises(CxrflowError, match=r"set preprocess\.size=32"):
        here.crossval(asked, set={"preprocess.size": 64})
    assert not list(here.home.cache.glob("decoder-*"))
    shown = repr(here.crossval(asked, folds=2.0, source=Path("own")))
    assert "has no patient ids for 60 images" in shown
    assert "a run would stop, since class typo has no images" in shown


def test_crossval_says_why_it_cannot_fold(here, tmp_path):
    write(here.home.data / "cases", {f"opacity/{n}.png": xray(n, opacity=True) for n in range(20)})
    write(here.home.data / "controls", {f"clear/{n}.png": xray(n) for n in range(20, 40)})
    asked = recipe(["cases", "controls"], **on_features(tmp_path))
    wrong = {
        "2 to 100 folds": {"folds": 1},
        "or by site": {"by": "site", "folds": 3},
        "90 folds need as many patient groups": {"folds": 90},
        "takes two sites": {"by": "site", "source": "cases"},
        "with fold cases held out, the train split has no image of opacity": {"by": "site"},
    }
    for cause, arguments in wrong.items():
        with pytest.raises(CxrflowError, match=cause):
            here.crossval(asked, **arguments)


def test_calibrating_keeps_the_network_and_is_judged_on_other_patients(demo, tmp_path):
    """The new hospital's films are hazy, so that the model calls its normals."""
    there = Workspace(shutil.copytree(demo.home, tmp_path / "home"), in_process=True)
    hazy = {
        f"{('opacity', 'clear')[n % 4 > 0]}/{n}.png": encoded(np.uint8(90 + 0.62 * phantom(n, opacity=n % 4 == 0)))
        for n in range(2000, 2160)
    }
    known = fold_of(there.home, load_recipe("demo")).used("train")["file"][0]
    write(there.home.data / "ward", hazy | {"clear/known.png": (there.home.data / known).read_bytes()})
    record = there.home.splits.read_bytes()
    result = cxrflow_json(there.home.root, "calibrate", "demo", "--source", "ward", "--set", "decision.specificity=0.9")
    assert (result["model"], result["version"]) == ("demo", 2)
    assert there.home.splits.read_bytes() == record

    before, after = there.load("demo"), there.load("demo/2")
    assert before.version.number == 1
    old, new = (checksums(model.predictor.folder) for model in (before, after))
    assert {name for name in old if old[name] != new[name]} == {SEEN}
    assert {HEAD, "network.bin", "guard.bin"} < new.keys()
    assert "demo/1, calibrated for ward" in after.version.tags["about"]
    assert json.loads((after.predictor.folder / INDEX).read_text())["calibration"]["bias"] != list(
        before.predictor.bundle.calibration.bias
    )

    judged = pd.read_csv(result["report"].replace("card.html", "predictions.csv"))
    assert judged["truth"].value_counts().to_dict() == {"clear": 60, "opacity": 20}
    assert "ward/clear/known.png" not in set(judged["file"])
    unseen = there.evaluate(after, there.home.data / "ward")
    assert sorted(unseen.table["file"]) == sorted(judged["file"])
    error = [
        there.evaluate(model, there.home.data / "ward").metrics.overall["calibration_error"]
        for model in (before, after)
    ]
    assert error[1].value < error[0].value / 2

    assert there.calibrate("demo/1", "ward", {"decision.specificity": 0.9}).same_as == 2
    write(there.home.data / "few", class_folders(range(3000, 3012)))
    for cause, arguments in (
        ("has 3 images of opacity to calibrate on", ["few"]),
        ("keeps the network", ["ward", {"preprocess.size": 64}]),
    ):
        with pytest.raises(CxrflowError, match=cause):
            there.calibrate("demo", *arguments)
    assert len(there.models()) == 2


def test_calibrating_takes_a_hospitals_own_words_and_splits(here, tmp_path, monkeypatch):
    cases = {f"{('opacity', 'mass', 'normal')[n % 3]}/{n}.png": xray(n, opacity=n % 3 == 0) for n in range(120)}
    write(here.home.data / "own", cases)
    run_steps(here.home, recipe(classes=("opacity", "mass"), multi_label=True, **on_features(tmp_path)), tmp_path / "m")
    ward = write(here.home.data / "ward/test", class_folders(range(200, 240), ("shadow", "normal")))
    notes, words = [], {"labels": {"shadow": "opacity"}}
    monkeypatch.setattr("cxrflow.progress.note", notes.append)
    assert len(here.calibrate("test/1", "ward", words).predictions) == 20
    assert any("never calls mass" in note for note in notes)
    assert here.evaluate("test/2", ward).table["truth"].eq("opacity").sum() == 10

    write(here.home.data / "ward/train", class_folders(range(300, 320), ("shadow", "normal")))
    assert len(here.calibrate("test/1", "ward", words).predictions) == 40
    assert len(here.calibrate("test/1", "ward", words | {"split.given": False}).predictions) == 30
