"""The details in left-out.csv."""

import csv
from types import SimpleNamespace

import pytest

from cxrflow.data.checks.report import write_left_out
from cxrflow.data.forgetting.traces import erase_from_reports
from cxrflow.imaging.phantom import phantom
from tests.support.images import dicom, fold_of, jpeg_copy, recipe, write, xray


@pytest.fixture
def left_out(workspace):
    files = {
        "clear/1.png": xray(1),
        "clear/1 again.png": xray(1),
        "clear/2.png": xray(2),
        "opacity/2.jpg": jpeg_copy(2),
    }
    write(workspace.data / "own", files | {"mass/3.png": xray(3)})
    write(workspace.data / "bed", {"clear/4.dcm": dicom(phantom(4), ViewPosition="AP"), "opacity/5.png": xray(5)})
    (folder := workspace.state / "reports/m/1").mkdir(parents=True)
    write_left_out(folder, fold_of(workspace, recipe(["own", {"name": "bed", "views": ["PA"]}])))
    return folder / "left-out.csv"


def details(path):
    return {row["file"]: row["detail"] for row in csv.DictReader(path.read_text().splitlines())}


def test_each_row_says_what_to_look_at(left_out):
    assert details(left_out) == {
        "bed/clear/4.dcm": "its view is AP",
        "bed/opacity/5.png": "its view is not known",
        "own/clear/1.png": "the same picture as own/clear/1 again.png",
        "own/clear/2.png": "labelled clear, but opacity on the same picture as own/opacity/2.jpg",
        "own/mass/3.png": "labelled mass",
        "own/opacity/2.jpg": "labelled opacity, but clear on the same picture as own/clear/2.png",
    }


def test_a_forgotten_file_leaves_the_details_of_other_files_too(workspace, left_out):
    files = {"own/clear/1 again.png", "own/opacity/2.jpg"}
    erase_from_reports(workspace, SimpleNamespace(names=set(), sources=set()), files, erase=True)
    assert not any(file in left_out.read_text() for file in files)
    assert details(left_out)["own/clear/1.png"] == details(left_out)["own/clear/2.png"] == ""
