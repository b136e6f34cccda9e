"""`data relabel` and `data rm`."""

import numpy as np
import pytest

from cxrflow import CxrflowError, Workspace
from cxrflow.imaging.phantom import phantom
from tests.support.commands import cxrflow
from tests.support.images import class_folders, current_files, dicom, fold_of, jpeg_copy, recipe, write, xray


@pytest.fixture
def here(workspace):
    return Workspace(workspace.root, in_process=True)


def labels(here):
    rows = fold_of(here.home).rows
    rows = rows[rows["left_out"].fillna("duplicate") == "duplicate"]
    return {file.rpartition("/")[2]: "|".join(names) for file, names in zip(rows["file"], rows["labels"], strict=True)}


def relabel(here, table, **options):
    return here.relabel("own", write(here.home.root, {"fix.csv": table}) / "fix.csv", **options)


def test_a_correction_makes_a_version_takes_copies_along_and_outlasts_the_next_export(here, tmp_path):
    export = write(tmp_path / "own", class_folders(range(4)) | {"clear/copy.jpg": jpeg_copy(1)})
    first, before = here.add(export).version, labels(here)
    table = "File;Label;New label\nown/clear/1.png;clear;Opacity\n2.png;opacity;opacity\n3.png;clear;\n"
    assert relabel(here, table, dry_run=True).version == first
    done = relabel(here, table)
    assert done.changes == [
        {"file": f"own/clear/{name}", "before": "clear", "after": "opacity"} for name in ("1.png", "copy.jpg")
    ]
    assert (done.unchanged, done.new_labels) == (1, [])
    assert labels(here) == (after := before | {"1.png": "opacity", "copy.jpg": "opacity"})
    assert relabel(here, table).version == done.version != first

    here.add(export, replace=True)
    assert labels(here) == after
    here.restore(first)
    assert labels(here) == before
    here.restore(done.version)
    said = cxrflow(here.home.root, "data", "relabel", "own", write(tmp_path, {"t.csv": "1.png,claer"}) / "t.csv").stdout
    assert all(words in said for words in ("own/clear/1.png", "New to own: claer", "2 changed"))


def test_a_study_is_corrected_by_its_accession_until_the_hospital_says_something_new(here, tmp_path):
    files = {f"{n}.dcm": dicom(phantom(n), AccessionNumber=f"A{n // 2}") for n in range(6)}
    here.add(write(tmp_path / "own", files | {"l.csv": "accession,label\nA0,normal\nA1,normal\nA1,mass\n"}))
    assert labels(here) == {"0.dcm": "normal", "1.dcm": "normal"}
    relabel(here, "accession,label\na0,edema\nA1,mass\nA2,hernia\n")
    assert list(labels(here).values()) == ["edema", "edema", "mass", "mass", "hernia", "hernia"]
    here.add(write(tmp_path / "own", {"l.csv": "accession,label\nA0,nodule\nA1,mass\n"}))
    assert list(labels(here).values()) == ["nodule", "nodule", "mass", "mass", "hernia", "hernia"]


def test_a_column_corrects_its_own_finding_alone(here):
    table = "file,Edema,Mass\n0,1,-1\n1,1,1\n2,0,0\n3,1,0\n"
    write(here.home.data / "own", {f"{n}.png": xray(n) for n in range(4)} | {"l.csv": table})
    relabel(here, "file,Edema,Mass\n0,,1\n1,0,\n2,-1,1\n3,0,\n")
    fold = fold_of(here.home, recipe(classes=["edema", "mass"], multi_label=True))
    np.testing.assert_array_equal(fold.targets(fold.used().sort_values("file")), [[1, 1], [0, 1], [np.nan, 1], [0, 0]])


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("file,label\n1.png,mass\n9.png,mass", "1 rows for no image of own, such as 9.png"),
        ("file,label\n1.png,normal\n1.png,mass", "two labels that disagree"),
        ("file,lable\n1.png,mass", "--column label=lable"),
        ("file,label\n1.png,", "gives no label"),
        ("", "no column that is known"),
    ],
)
def test_a_wrong_table_changes_nothing(here, table, cause):
    write(here.home.data / "own", class_folders(range(4)))
    before = current_files(here.home)
    with pytest.raises(CxrflowError, match=cause):
        relabel(here, table)
    assert current_files(here.home) == before


def test_a_removed_source_stays_in_earlier_versions(here, tmp_path):
    here.add(write(tmp_path / "a", class_folders(range(2))))
    write(here.home.data / "ab", class_folders(range(2, 4)))
    both = current_files(here.home)
    with pytest.raises(CxrflowError, match=r"there is no source \.\. \(the workspace has a, ab\)"):
        here.remove("..")
    assert "Removed ab (2 files)" in cxrflow(here.home.root, "data", "rm", "ab").stdout
    assert [path.name for path in here.home.data.iterdir()] == ["a"]
    here.remove("a")
    assert not current_files(here.home)
    here.restore(here.versions()[1]["version"])
    assert current_files(here.home) == both
