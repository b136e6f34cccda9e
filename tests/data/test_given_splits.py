"""Splits that a source gives, and what looking at data may not change."""

import pytest

from cxrflow.data.checks.expectations import check_fold
from cxrflow.errors import CxrflowError
from cxrflow.recipes.loading import builtin_names, load_recipe
from tests.support.commands import cxrflow, cxrflow_json
from tests.support.images import as_a_run_does, class_folders, fold_of, jpeg_copy, recipe, write, xray

RECIPE = recipe(checks={"min_per_class": 1})
TRAIN, VALIDATION, TEST = range(50), range(50, 60), range(60, 80)
SPLITS_ALONE = "file,split\n" + "".join(
    f"{n}.png,{'train' if n < 50 else 'val' if n < 60 else 'test'}\n" for n in range(80)
)


def inside(folder, patients):
    return {f"{folder}/{name}": content for name, content in class_folders(patients).items()}


def numbers(fold, *splits):
    return {int(file.rpartition("/")[2].removesuffix(".png")) for file in fold.used(*splits)["file"]}


def with_column(words, heading="split"):
    rows = [f"{n}.png,{('opacity', 'clear')[n % 2]},{word}" for patients, word in words.items() for n in patients]
    return {f"{n}.png": xray(n) for patients in words for n in patients} | {
        "labels.csv": "\n".join([f"file,label,{heading}", *rows])
    }


def table_of(patients):
    return "\n".join(["file,label", *(f"{n}.png,{('opacity', 'clear')[n % 2]}" for n in patients)])


@pytest.mark.parametrize(
    "files",
    [
        inside("train", TRAIN) | inside("val", VALIDATION) | inside("test", TEST),
        inside("x/Training Set", TRAIN) | inside("x/VALID", VALIDATION) | inside("x/test_images", TEST),
        with_column({TRAIN: "train", VALIDATION: "validate", TEST: "test"}),
        with_column({TRAIN: " Training", VALIDATION: "DEV", TEST: "Hold-out"}, "Data Split"),
        {f"{n}.png": xray(n) for n in range(80)}
        | {"train.csv": table_of(TRAIN), "valid.csv": table_of(VALIDATION), "test_labels.csv": table_of(TEST)},
        inside("train2017", TRAIN) | inside("val2017", VALIDATION) | inside("test2017", TEST),
        {f"{n}.png": xray(n) for n in range(80)}
        | {"chest_train.csv": table_of(TRAIN), "chest_val.csv": table_of(VALIDATION), "chest_test.csv": table_of(TEST)},
        {f"{n}.png": xray(n) for n in range(80)} | {"labels.csv": table_of(range(80)), "splits.csv": SPLITS_ALONE},
        class_folders(range(80)) | {"splits.csv": SPLITS_ALONE},
    ],
    ids=range(9),
)
def test_a_given_split_is_honoured(workspace, files):
    write(workspace.data / "own", files)
    fold = fold_of(workspace, RECIPE)
    assert [numbers(fold, split) for split in ("train", "validation", "test")] == [{*TRAIN}, {*VALIDATION}, {*TEST}]


def test_what_is_not_given_is_drawn_from_training(workspace):
    write(workspace.data / "own", inside("train", range(60)) | inside("test", TEST))
    fold = fold_of(workspace, RECIPE)
    assert (numbers(fold, "test"), numbers(fold, "train", "validation")) == ({*TEST}, {*range(60)})
    assert 2 < len(numbers(fold, "validation")) < 20

    write(workspace.data / "other", inside("train", TRAIN) | inside("val", VALIDATION))
    fold = fold_of(workspace, recipe(["other"]))
    assert (numbers(fold, "validation"), numbers(fold, "train", "test")) == ({*VALIDATION}, {*TRAIN})
    assert 2 < len(numbers(fold, "test")) < 20


def test_tables_of_patients_and_of_splits_are_both_heeded(workspace):
    patients = "file,patient\n" + "".join(f"{n}.png,p{n}\n" for n in range(80))
    write(workspace.data / "own", class_folders(range(80)) | {"patients.csv": patients, "splits.csv": SPLITS_ALONE})
    fold = fold_of(workspace, RECIPE)
    assert (fold.summary()["own"]["patients"], numbers(fold, "test")) == (80, {*TEST})


@pytest.mark.parametrize(
    "files",
    [
        {f"{'train' if n < 60 else 'test'}/{n}.png": xray(n) for n in range(70)} | {"train.csv": table_of(range(60))},
        class_folders(range(60)) | {"clear/TEST/99.png": xray(99)},
        {f"train/{('positive', 'negative')[n % 2]} test/{n}.png": xray(n) for n in range(60)},
    ],
    ids=["unlabelled", "a patient's", "a class's"],
)
def test_a_test_folder_that_is_no_test_split_does_not_take_the_place_of_one(workspace, files):
    write(workspace.data / "own", files)
    assert 2 < len(fold_of(workspace).used("test")) < 25


def test_a_recipe_may_make_its_own_split_and_then_says_so(workspace):
    write(workspace.data / "own", inside("train", range(60)) | inside("test", TEST))
    for own in recipe(split={"given": False}), recipe([{"name": "own", "given_split": False}]):
        fold = fold_of(workspace, own)
        assert numbers(fold, "train") & {*TEST}
        assert "source own gives a split for 80 images, and this recipe makes its own" in check_fold(fold, own).notes
    honouring = {name for name in builtin_names() if load_recipe(name).split.given}
    assert honouring == {"covid", "demo", "findings", "pneumonia"}


def test_a_word_that_names_no_split_is_refused_where_it_would_count(workspace):
    write(workspace.data / "own", with_column({range(4): "train", range(4, 8): "fold 2"}))
    with pytest.raises(CxrflowError, match="says 'fold 2', which is not train, validation or test"):
        fold_of(workspace, RECIPE)
    assert "is not train, validation or test" in "".join(check_fold(fold_of(workspace), None).notes)
    assert len(fold_of(workspace, recipe(split={"given": False})).used()) == 8


def test_a_test_image_whose_patient_or_copy_is_trained_on_is_left_out_counted_and_named(tmp_path):
    files = inside("train", range(20)) | inside("test", TEST) | {"test/clear/copy.jpg": jpeg_copy(1)}
    files["who.csv"] = "file,patient\ntrain/clear/3.png,p\ntest/clear/61.png,p\n"
    write(tmp_path / "data/own", files)
    found = cxrflow_json(tmp_path, "data", "check")
    source = found["sources"]["own"]
    assert source["left_out"] == {"overlaps training data": 2}
    assert (source["splits"]["train"] + source["splits"]["validation"], source["splits"]["test"]) == (20, 19)
    assert any("2 of its test images are left out" in note for note in found["notes"])
    named = (tmp_path / ".cxrflow/checks/all/left-out.csv").read_text().splitlines()[1:]
    assert [line.replace('"', "").split(",")[::2] for line in named] == [
        ["own/test/clear/61.png", "the same patient or picture as own/train/clear/3.png"],
        ["own/test/clear/copy.jpg", "the same patient or picture as own/train/clear/1.png"],
    ]


def test_what_was_trained_on_never_becomes_a_test_image(workspace):
    write(workspace.data / "own", inside("train", range(60)) | inside("test", TEST))
    learned = numbers(as_a_run_does(workspace, recipe(split={"given": False})), "train", "validation")
    fold = as_a_run_does(workspace, RECIPE)
    assert numbers(fold, "test") == {*TEST} - learned
    assert fold.summary()["own"]["left_out"] == {"trained on before": len(learned & {*TEST})}
    assert not numbers(fold, "train", "validation") & {*TEST}
    assert any("already trained on them" in note and "new workspace" in note for note in check_fold(fold, RECIPE).notes)
    # Nor when the given split is dropped again, or the test split is made larger.
    for split in {"given": False}, {"given": False, "test": 0.45}:
        assert numbers(fold_of(workspace, recipe(split=split)), "test") == {*TEST} - learned


def test_checking_data_moves_no_patient(workspace):
    write(workspace.data / "own", class_folders(range(40)))
    before = as_a_run_does(workspace, RECIPE)
    trained, tested = (min(numbers(before, split) & {*range(1, 40, 2)}) for split in ("train", "test"))
    bridge = {"a.jpg": jpeg_copy(trained), "b.jpg": jpeg_copy(tested)}
    write(workspace.data / "other", bridge | {"l.csv": "file,label,patient\na.jpg,clear,p\nb.jpg,clear,p\n"})
    kept = [workspace.splits, *workspace.cache.glob("*/copies.parquet")]
    recorded = [path.read_bytes() for path in kept]
    cxrflow(workspace.root, "data", "check")
    assert tested in numbers(fold_of(workspace, RECIPE), "test")
    assert [path.read_bytes() for path in kept] == recorded
