"""Patient ids that are missing, or that only look like ids."""

import pandas as pd
import pytest

from cxrflow.data.checks.expectations import check_fold
from cxrflow.data.sources.patients import identify_patients
from cxrflow.home import Home
from cxrflow.imaging.phantom import phantom
from tests.support.commands import cxrflow
from tests.support.images import dicom, fold_of, write, xray


def export(ids, **tags):
    """Two images a study."""
    return {
        f"{('opacity', 'clear')[at % 2]}/{at}-{view}.dcm": dicom(
            phantom(at, view), PatientID=name, StudyInstanceUID=f"1.2.{at}", **tags
        )
        for at, name in enumerate(ids)
        for view in range(2)
    }


@pytest.mark.parametrize("name", ["", "ANONYMOUS", "0", "REMOVED", "Anonymous^Patient", "x7"])
def test_an_export_without_real_ids_is_split_by_study_and_says_so(workspace, name):
    write(workspace.data / "own", export([name] * 12))
    fold = fold_of(workspace)
    assert fold.used()["group"].nunique() == 12
    assert fold.summary()["own"].items() >= {"patients": 0, "without_patient_id": 24, "split_by_study": 24}.items()
    notes = "\n".join(check_fold(fold, None).notes)
    assert "no patient ids for 24 images: they are split by study" in notes
    assert ("placeholder" in notes) == (name not in ("", "ANONYMOUS"))


def test_a_small_addition_of_one_patients_films_stays_one_patient(workspace):
    write(workspace.data / "own", export([f"p{n}" for n in range(30)]))
    stay = {f"clear/{n}.dcm": dicom(phantom(99, n), PatientID="icu", StudyInstanceUID=f"9.{n}") for n in range(12)}
    write(workspace.data / "own/+2", stay | {"opacity/1.png": xray(98)})
    assert fold_of(workspace).summary()["own"]["patients"] == 31


def test_the_command_says_so_too(tmp_path):
    write(tmp_path / "data/own", export(["", "", "p"]))
    assert "6 images, 1 patient ids; 4 images are split by study" in cxrflow(tmp_path, "data", "check").stdout


@pytest.mark.parametrize("column", ["listed_id", "tagged_id"])
@pytest.mark.parametrize(
    ("shared", "others", "is_placeholder"),
    [(9, 0, False), (30, 100, False), (180, 5000, False), (10, 5, True), (50, 100, True), (300, 50_000, True)],
)
def test_a_placeholder_is_known_by_how_many_studies_share_it(column, shared, others, is_placeholder):
    studies = [str(n) for n in range(shared + others)]
    nothing = dict.fromkeys(["listed_id", "tagged_id", "folder"])
    columns = {"hash": studies, "study": studies, "export": "", "namespace": "", **nothing}
    rows = pd.DataFrame(columns | {column: ["a"] * shared + [f"p{n}" for n in range(others)]}, dtype="str")
    assert identify_patients(rows)["patient"].nunique() == others + (shared if is_placeholder else 1)


def test_a_sites_pseudonym_cannot_be_worked_out_without_the_key(tmp_path):
    def site(name):
        workspace = Home.open(tmp_path / name)
        write(workspace.data / "own", export(["p"], InstitutionName="North Clinic"))
        (found,) = set(fold_of(workspace).used()["site"])
        return found

    assert site("here") == site("here") != site("there")
