"""A test on later studies, or on whole hospitals."""

from datetime import date, timedelta

import pytest

from cxrflow.data.checks.expectations import check_fold
from cxrflow.data.sources.dates import on_or_after
from cxrflow.errors import CxrflowError
from cxrflow.imaging.phantom import phantom
from cxrflow.recipes.loading import load_recipe
from tests.support.images import as_a_run_does, class_folders, dicom, fold_of, recipe, write, xray

DAY = date(2020, 3, 5)
DAYS = [DAY + timedelta(gap) for gap in (-400, -40, -2, -1, 0, 1, 20, 400)]
SPELLINGS = ["%Y-%m-%d", "%Y%m%d", "%Y/%m/%d", "%d.%m.%Y", "%d/%m/%y", "%m/%d/%Y", "%d-%b-%Y", "%B %d, %Y"]
SPELLINGS += ["%a %d/%m/%Y", "10:30 %d.%m.%Y", "'%d/%m/%Y", "%m/%d/%y", "%d-%b-%y", "%Y. %m. %d. 10:30"]


@pytest.mark.parametrize(
    "spelling", [*SPELLINGS, "%Y-%m-%d 23:59:00", "%Y-%m-%dT01:00+05:00", "%m/%d/%Y 1:05 PM", "%Y%m%d.0", "serial"]
)
def test_every_spelling_of_a_date_falls_on_the_same_side(spelling):
    texts = [str((day - date(1899, 12, 30)).days) if spelling == "serial" else day.strftime(spelling) for day in DAYS]
    assert on_or_after([*texts, "", "N/A", "#N/A", "0000-00-00"], DAY) == dict(
        zip(texts, (day >= DAY for day in DAYS), strict=True)
    )


def test_a_date_is_refused_only_where_its_reading_decides_the_split():
    assert on_or_after(["01/02/2019", "03/04/2021"], DAY) == {"01/02/2019": False, "03/04/2021": True}
    assert on_or_after(["2019", "2020", "March 2020", "April 2020", "7 May"], DAY) == {
        "2019": False,
        "April 2020": True,
    }
    wrong = {
        "'02/06/2020' is ambiguous": ["01/02/2020", "02/06/2020"],
        "'13/01/2020' has the day first and '01/13/2020' the month": ["13/01/2020", "01/13/2020"],
        "'19/12/25' is ambiguous: its year may come first": ["19/12/25", "20/06/02"],
        "'19-Dec-25' is ambiguous: its year": ["19-Dec-25", "20-Jun-02"],
        "'050320' is ambiguous: its year": ["050320"],
        "'yesterday' is not a date": ["yesterday"],
        "'2020-02-30' is not a date": ["2020-02-30"],
    }
    for cause, texts in wrong.items():
        with pytest.raises(CxrflowError, match=cause):
            on_or_after(texts, DAY)
    with pytest.raises(CxrflowError, match="YYYY-MM-DD"):
        load_recipe("covid", changes=["split.test_from=05/03/2020"])


def numbers_tested(fold):
    return {int(file.rpartition("/")[2].partition(".")[0]) for file in fold.used("test")["file"]}


def test_later_studies_are_tested_unless_their_patient_came_before(workspace):
    when = {n: "" if n == 0 else f"{1 + n % 28}.{1 if n < 40 else 6}.2020" for n in range(60)}
    rows = [f"{n}.png;{1 if n == 59 else n};{day};{day}" for n, day in when.items()]
    write(
        workspace.data / "own",
        class_folders(range(60)) | {"dates.csv": "\n".join(["File;Patient;Study Date;Date", *rows])},
    )
    asked = recipe(split={"test_from": "2020-03-05"}, checks={"min_per_class": 1})
    fold = fold_of(workspace, asked)
    assert numbers_tested(fold) == set(range(40, 59))
    assert len(fold.used("train", "validation")) == 40
    assert len(fold.used("validation")) > 0
    notes = " ".join(check_fold(fold, asked).notes)
    assert "1 images have no date" in notes
    assert "1 of its test images are left out" in notes
    with pytest.raises(CxrflowError, match="no study is of that day or later"):
        fold_of(workspace, recipe(split={"test_from": "2021-01-01"}))


def test_dicom_tags_give_the_date_and_the_hospital(workspace):
    tags = {
        n: {"StudyDate": f"20{19 + n % 3}0601", "InstitutionName": "St Mary" if n < 8 else "North"} for n in range(30)
    }
    files = {f"{('opacity', 'clear')[n % 2]}/{n}.dcm": dicom(phantom(n), PatientID=str(n), **tags[n]) for n in tags}
    write(workspace.data / "own", files)
    write(workspace.data / "more", class_folders(range(100, 130)))

    def split(**keys):
        return fold_of(workspace, recipe(["own", "more"], split=keys))

    assert numbers_tested(split(test_from=20210101)) == set(range(2, 30, 3))
    assert numbers_tested(split(test_sites="st mary")) == set(range(8))
    assert numbers_tested(split(test_sites=["more", "North"])) == {*range(8, 30), *range(100, 130)}
    with pytest.raises(CxrflowError, match=r"no image is from 'South' \(the sites are more, site-"):
        split(test_sites=["South"])
    with pytest.raises(CxrflowError, match="no table or DICOM tag gives a study date"):
        fold_of(workspace, recipe(["more"], split={"test_from": "2020-01-01"}))

    learned = set(as_a_run_does(workspace, recipe(["own", "more"])).used("train", "validation")["hash"])
    assert learned.isdisjoint(split(test_sites="North").used("test")["hash"])


def test_a_sources_own_test_split_is_not_overruled_in_silence(workspace):
    files = {f"{'test' if n < 4 else 'train'}/{('opacity', 'clear')[n % 2]}/{n}.png": xray(n) for n in range(12)}
    write(workspace.data / "own", files)
    write(workspace.data / "far", class_folders(range(20, 24)))
    with pytest.raises(CxrflowError, match=r"source own gives a test split.*split.given=false"):
        fold_of(workspace, recipe(["own", "far"], split={"test_sites": ["far"]}))
    asked = recipe(["own", "far"], split={"test_sites": ["far"], "given": False})
    assert numbers_tested(fold_of(workspace, asked)) == set(range(20, 24))
