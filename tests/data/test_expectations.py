import numpy as np
import pytest

from cxrflow.data.checks.expectations import check_fold
from cxrflow.data.manifest import Fold
from cxrflow.home import Home
from cxrflow.imaging.statistics import Histogram
from tests.support.images import class_folders, fold_of, recipe, write

RECIPE = recipe(checks={"min_per_class": 1})


@pytest.fixture(scope="module")
def good(tmp_path_factory):
    workspace = Home.open(tmp_path_factory.mktemp("good"))
    write(workspace.data / "own", class_folders(range(80)))
    return fold_of(workspace, RECIPE)


def test_good_data_passes_and_missing_patient_ids_are_reported(good):
    found = check_fold(good, RECIPE, {"brightness": Histogram.of(good.used("train")["brightness"])})
    assert found.problems == []
    assert found.notes == ["source own has no patient ids for 80 images, so one patient may lie in two splits"]


def test_shift_is_reported_and_does_not_stop_a_run(good):
    found = check_fold(good, RECIPE, {"brightness": Histogram.of(np.linspace(0, 60, 500))})
    assert found.problems == []
    assert "brightness has shifted from the champion's training data" in found.notes[-1]


def test_each_broken_promise_is_named(good):
    rows = good.rows.assign(patient="one", view="lateral", age=300.0, contrast=0.0, labels=[["cat"]] * len(good.rows))
    problems = "\n".join(check_fold(Fold(good.header, rows), RECIPE).problems)
    for cause in "more than one split", "not frontal", "impossible age", "blank image", "cat is not a class":
        assert cause in problems
    assert check_fold(Fold(good.header, rows.drop(columns="view")), RECIPE).problems == [
        "the manifest's columns are wrong"
    ]


def test_a_split_with_too_few_of_a_class(good):
    assert "in the validation split and needs 12" in check_fold(good, recipe(checks={"min_per_class": 12})).summary()


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"l.csv": "file,label\n"}, "label table has only a header"),
        ({"l.csv": "file,label\n"} | class_folders([0]), "label table has only a header"),
        ({"l.csv": "file,label\ngone.png,clear\n"}, "no usable image (file missing: 1)"),
        (class_folders(range(0, 8, 2)), "class clear has no images; the sources have: opacity"),
        (class_folders(range(8)) | {f"clear/x{n}.png": b"x" for n in range(4)}, "4 of 12 images are unreadable"),
    ],
    ids=range(5),
)
def test_bad_data_is_named(workspace, files, cause):
    write(workspace.data / "own", files)
    assert cause in check_fold(fold_of(workspace, RECIPE), RECIPE).problems[0]


def test_a_few_bad_files_do_not_stop_a_run(workspace):
    write(workspace.data / "own", class_folders(range(8)) | {f"clear/x{n}.png": b"x" for n in range(3)})
    assert check_fold(fold_of(workspace), None).problems == []
