"""The six steps in one process, on small generated data."""

import csv
import json
import shutil

import numpy as np
import pytest

from cxrflow.data.manifest import Fold
from cxrflow.data.sources.files import SourceFiles
from cxrflow.data.sources.phantoms import write_demo
from cxrflow.errors import CxrflowError
from cxrflow.evaluation.folder import score_folder
from cxrflow.evaluation.report import Report
from cxrflow.imaging.decode import DECODER
from cxrflow.imaging.phantom import phantom
from cxrflow.inference.predictor import Predictor
from cxrflow.registry.bundles import load_bundle
from cxrflow.registry.connection import connect
from cxrflow.registry.promotion import promote
from cxrflow.registry.versions import Reference, all_versions, find
from cxrflow.steps.running import STEPS
from tests.support.images import class_folders, dicom, encoded, recipe, write, xray
from tests.support.models import QUICK, add_version, altered, reordered, run_steps, set_champion

ALL = list(STEPS)


def test_patient_ids_file_names_and_tags_stay_out_of_mlflow(tracked, tmp_path):
    files = {
        f"MARKERDIR/MARKERFILE{n}": dicom(
            phantom(n, opacity=n % 2 == 0),
            PatientID=f"MARKERID{n}",
            PatientName="MARKERNAME",
            InstitutionName="MARKERPLACE",
            AccessionNumber=f"MARKERACC{n}",
            ViewPosition="PA" if n else "LL",
        )
        for n in range(120)
    }
    hostile = "<img src=x>$a^$"
    rows = "".join(f"MARKERACC{n},{hostile if n % 2 else 'opacity'}\n" for n in range(120))
    write(tracked.data / "own", files | {"MARKERBAD.dcm": b"x", "MARKERTABLE.csv": "accession,label\n" + rows})
    run_steps(tracked, recipe(classes=["opacity", hostile], checks={"min_per_class": 2}, **QUICK), tmp_path)

    shared = [*tracked.state.glob("mlflow.db*"), *(tracked.state / "artifacts").rglob("*.*")]
    assert {"card.html", "data.html", "evaluation.json", "bundle.json", "validation.json"} <= {
        path.name for path in shared
    }
    markers = [f"marker{kind}".encode() for kind in ("dir", "file", "id", "name", "place", "acc", "bad", "table")]
    for path in filter(lambda path: path.is_file(), shared):
        assert not any(marker in path.read_bytes().lower() for marker in markers), path
    assert "MARKERFILE" in (tracked.state / "reports/test/1/predictions.csv").read_text()
    card = (tmp_path / "evaluate/card.html").read_text()
    assert 'class="patient"' not in card
    assert "<img src=x" not in card
    assert "&lt;img-src=x" in card
    with connect(tracked) as client:
        assert "<img" not in client.get_model_version("test", "1").description


def test_of_the_labels_only_a_recipes_classes_reach_mlflow(tracked, tmp_path):
    write(tracked.data / "own", class_folders(range(80)) | {"MARKERNOTE seen by dr x/1.png": xray(99)})
    run_steps(tracked, recipe(classes=["opacity", "clear", "hernia"], checks={"min_per_class": 0}, **QUICK), tmp_path)
    assert "class hernia has no images" in (tmp_path / "evaluate/card.html").read_text()
    for path in *tracked.state.glob("mlflow.db*"), *(tracked.state / "artifacts").rglob("*"):
        assert path.is_dir() or b"markernote" not in path.read_bytes().lower(), path


def test_changing_test_labels_changes_nothing_in_the_bundle(tracked, tmp_path):
    write(tracked.data / "own", class_folders(range(80)))
    quick = recipe(checks={"min_per_class": 1}, **QUICK | {"guard": {"steps": 3}})
    run_steps(tracked, quick, tmp_path / "a", ALL[:4])
    for file in Fold.read(tmp_path / "a/ingest").used("test")["file"]:
        other = file.replace("opacity", "clear") if "opacity" in file else file.replace("clear", "opacity")
        (tracked.data / file).rename(tracked.data / other)
    for made in "networks", "guards":
        shutil.rmtree(tracked.cache / made)
    run_steps(tracked, quick, tmp_path / "b", ALL[:4])
    first, second = (json.loads((tmp_path / run / "train/training.json").read_text()) for run in "ab")
    assert first["fingerprint"] != second["fingerprint"]
    first, second = (Predictor(tmp_path / run / "train/bundle").bundle for run in "ab")
    assert first.calibration == second.calibration
    assert all(first.files[name] == second.files[name] for name in ("network.bin", "head.npz", "guard.bin", "seen.npy"))


def test_a_corner_marker_on_one_class_fails_the_audit(tracked, tmp_path):
    """Without the marker this is the demo's data, which passes."""
    write_demo(tracked.data / "own")
    for row in csv.DictReader((tracked.data / "own/labels.csv").read_text().splitlines()):
        if row["label"] == "opacity":
            _, patient, visit = row["file"].removesuffix(".png").split("-")
            pixels = phantom(int(patient), int(visit), opacity=True)
            pixels[3:15, 3:50] = 255  # Plainer than the opacity, so that the network is sure to use it.
            (tracked.data / "own" / row["file"]).write_bytes(encoded(pixels))
    run_steps(tracked, recipe(**QUICK | {"train": {"epochs": 5, "batch_size": 16}}), tmp_path)
    report = Report.read(tmp_path / "evaluate")
    assert report.test.overall["accuracy"].value > 0.95
    assert "not clearly better than the border probe" in report.gate.reason
    assert "The border alone" in report.audit.findings[0]
    assert "lungs blanked out" in report.audit.findings[1]
    (version,) = all_versions(tracked)
    assert (version.gate, version.aliases) == ("failed", ())
    with connect(tracked) as client:
        assert "Needs an override" in client.get_model_version("test", "1").description


@pytest.mark.parametrize("multi_label", [False, True])
def test_three_classes_register_and_give_the_evaluated_answers(tracked, tmp_path, multi_label):
    classes = ["a", "b", "c"]
    write(tracked.data / "own", {f"{classes[n % 3]}/{n}.png": xray(n) for n in range(150)})
    write(tracked.data / "far", {f"a/{n}.png": xray(n) for n in range(200, 215)})
    sources = ["own", {"name": "far", "external": True}]
    run_steps(
        tracked,
        recipe(sources, classes, multi_label=multi_label, public_data=True, checks={"min_per_class": 1}, **QUICK),
        tmp_path,
    )
    loaded = load_bundle(tracked, all_versions(tracked)[0])
    for row in csv.DictReader((tmp_path / "evaluate/predictions.csv").read_text().splitlines()):
        answer = loaded.predict((tracked.data / row["file"]).read_bytes())
        assert answer["probabilities"] == pytest.approx({name: float(row[f"p({name})"]) for name in classes}, abs=1e-5)
        assert ("|".join(answer["labels"]) if multi_label else answer["label"]) == row["answer"]
    report = Report.read(tmp_path / "evaluate")
    assert (report.gate.outcome, report.external["far"].metrics.images) == ("failed", 15)
    assert 'class="patient"' in (tmp_path / "evaluate/card.html").read_text()


def test_an_external_source_is_probed_for_shortcuts_of_its_own(tracked, tmp_path):
    write(tracked.data / "own", class_folders(range(80)))
    views = {
        f"{('opacity', 'clear')[n % 2]}/{n}": dicom(phantom(n), ViewPosition=("AP", "PA")[n % 2])
        for n in range(200, 240)
    }
    write(tracked.data / "far", views)
    run_steps(
        tracked,
        recipe(["own", {"name": "far", "external": True}], checks={"min_per_class": 1}, **QUICK),
        tmp_path,
        ALL[:5],
    )
    assert Report.read(tmp_path / "evaluate").external["far"].probes["metadata"].balanced_accuracy.value == 1


def test_a_model_knows_its_patients_under_the_ids_that_its_recipe_named(tracked, tmp_path):
    def export(visit):
        return {f"{('opacity', 'clear')[n % 2]}/p{n}/{visit}.png": xray(n, visit) for n in range(80)}

    write(tracked.data / "own", export(0))
    named = recipe([{"name": "own", "patient_ids": "north"}], checks={"min_per_class": 1}, **QUICK)
    run_steps(tracked, named, tmp_path, ALL[:4])
    predictor, later = Predictor(tmp_path / "train/bundle"), SourceFiles.under(write(tmp_path / "later", export(1)))
    found = score_folder(predictor, later, None, "roc_auc", tracked.cache, tracked.hash_key(), tmp_path / "p.csv")
    assert found.overlap == len(Fold.read(tmp_path / "ingest").used("train", "validation"))


def test_a_failed_step_leaves_no_output_and_no_running_run(tracked, tmp_path):
    write(tracked.data / "own", class_folders(range(80)))
    diverging = recipe(checks={"min_per_class": 1}, **QUICK | {"train": {"learning_rate": 1e30}})
    with pytest.raises(CxrflowError, match="train: training diverged"):
        run_steps(tracked, diverging, tmp_path / "run")
    assert sorted(path.name for path in (tmp_path / "run").iterdir()) == ["ingest", "preprocess", "validate"]
    with connect(tracked) as client:
        assert [run.info.status for run in client.search_runs(["1"])] == ["FAILED"]


class TestAgainstAChampion:
    """The challenger is the demo's bundle, put where train would have left it."""

    @pytest.fixture
    def contest(self, tracked, demo, bundle, tmp_path):
        from cxrflow.recipes.loading import load_recipe
        from cxrflow.registry.runs import Run
        from cxrflow.steps.lineage import fingerprint
        from cxrflow.steps.train import Trained

        shutil.copy(demo.workspace.state / "hash.key", tracked.state)
        shutil.copytree(demo.workspace.cache / f"decoder-{DECODER}", tracked.cache / f"decoder-{DECODER}")
        shutil.copytree(demo.workspace.data, tracked.data)
        shutil.copytree(bundle, tmp_path / "train/bundle")
        automatic = load_recipe("demo", changes=["gate.promote=no-worse", "gate.margin=0.05"])
        run_steps(tracked, automatic, tmp_path, ALL[:3])
        trained = Trained(
            run_id=Run.start(tracked, "demo", {"model": "demo"}).id,
            fingerprint=fingerprint(automatic, Fold.read(tmp_path / "validate")),
            lineage={"data_version": "d", "code_version": "c"},
            history=[],
            real_negatives=0,
        )
        (tmp_path / "train/training.json").write_text(trained.model_dump_json())
        return lambda *steps: run_steps(tracked, automatic, tmp_path, steps)

    def aliases(self, workspace):
        return {version.number: version.aliases for version in all_versions(workspace)}

    def test_an_opted_in_recipe_promotes_and_a_retry_makes_one_version(self, tracked, contest, bundle, tmp_path):
        set_champion(tracked, "demo", add_version(tracked, "demo", reordered(bundle, tmp_path / "r")).number)
        assert contest("evaluate", "register")["register"] == "demo/2 is the new champion"
        comparison = Report.read(tmp_path / "evaluate").comparison
        assert (comparison.outcome, comparison.champion, comparison.primary.value) == ("no-worse", 1, 0)
        assert comparison.reason.endswith("the champion was demo/1")
        with connect(tracked) as client:
            assert client.get_registered_model("demo").tags["served"] == "version 2"
            assert client.get_run(all_versions(tracked)[1].run_id).info.run_name == "demo/2 passed, no-worse"
        contest("register")
        assert self.aliases(tracked) == {1: (), 2: ("champion",)}
        assert "nothing has changed" in contest("validate")["validate"]
        write(tracked.data / "demo", {"images/synthetic-0000-0.png": xray(5000)})
        assert "nothing has changed" not in contest("ingest", "validate")["validate"]

    def test_no_promotion_if_the_champion_moved_after_the_comparison(self, tracked, contest, bundle):
        set_champion(tracked, "demo", add_version(tracked, "demo", bundle).number)
        contest("evaluate")
        set_champion(tracked, "demo", add_version(tracked, "demo", bundle).number)
        assert "champion changed" in contest("register")["register"]
        assert self.aliases(tracked) == {1: (), 2: ("champion",), 3: ("challenger",)}

    def test_a_worse_version_gets_no_alias(self, tracked, contest, bundle, tmp_path):
        set_champion(tracked, "demo", add_version(tracked, "demo", bundle).number)
        contest("evaluate")
        path = tmp_path / "evaluate/evaluation.json"
        path.write_text(path.read_text().replace('"no-worse"', '"worse"'))
        contest("register")
        assert find(tracked, Reference("demo", "challenger")) is None

    def test_while_the_champion_is_refused_the_bar_is_what_is_served(self, tracked, contest, bundle, tmp_path):
        promote(tracked, "demo", add_version(tracked, "demo", bundle).number)
        set_champion(tracked, "demo", add_version(tracked, "demo", bundle, gate="failed").number)
        contest("evaluate")
        comparison = Report.read(tmp_path / "evaluate").comparison
        assert (comparison.outcome, comparison.champion) == ("no-worse", 1)

    def test_champions_that_cannot_be_compared(self, tracked, contest, bundle, tmp_path):
        from cxrflow.data.splitting.groups import anchors
        from cxrflow.inference.bundle import checksums, keyed_hashes

        # A champion that knew all but 20 of today's patients, by their ids alone.
        rows = Fold.read(tmp_path / "validate").used("test")
        known = anchors(rows[rows["patient"].isin(rows["patient"].unique()[20:])])
        knowing = altered(bundle, tmp_path / "knowing")
        np.save(knowing / "seen.npy", keyed_hashes(tracked.hash_key(), known[known.str.startswith("patient")]))
        cases = [
            (altered(knowing, tmp_path / "k", files=checksums(knowing)), {}, "undecided", "only 20 test groups"),
            (bundle, {"gate": "failed", "override": "true"}, "none", "no bar"),
            (altered(bundle, tmp_path / "key", key_id="other"), {}, "undecided", "another hash key"),
            (
                altered(bundle, tmp_path / "classes", classes=["a", "b"]),
                {"override": "true"},
                "none",
                "another set of classes",
            ),
        ]
        for folder, tags, outcome, reason in cases:
            set_champion(tracked, "demo", add_version(tracked, "demo", folder, **tags).number)
            contest("evaluate")
            comparison = Report.read(tmp_path / "evaluate").comparison
            assert comparison.outcome == outcome
            assert reason in comparison.reason
        contest("register")
        assert "changes the set of classes" in all_versions(tracked)[-1].objection(None)
