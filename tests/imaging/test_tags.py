import pytest
from pydicom import uid

from cxrflow.data import reasons
from cxrflow.data.sources.files import SourceFiles
from cxrflow.data.sources.inventory import take_inventory
from cxrflow.imaging.decode import decode
from cxrflow.imaging.phantom import phantom
from cxrflow.imaging.views import objection, view_name
from tests.support.dicom import IMPLICIT, STORED, item, written
from tests.support.images import dicom, write


def tags_of(**tags):
    return decode(written(STORED, **tags)).tags


def code(value, meaning=""):
    return [item(CodeValue=value, CodeMeaning=meaning)]


@pytest.mark.parametrize(
    ("name", "wordings"),
    [
        ("PA", ["PA", "p.a.", "CHEST PA", "postero-anterior", "PA and lateral"]),
        ("AP", ["AP Supine", "AP_horizontal", "A-P", "antero-posterior", "PORTABLE AP"]),
        ("lateral", ["L", "LL", "RL", "LARGE LATERAL", "XTABLE LATERAL", "CHEST_LAT", "Lat.", "latérale", "seitlich"]),
        ("other", ["LLD", "RAO", "SWIMMERS", "Axial", "antero-posterior oblique", "left anterior oblique"]),
        (None, ["", "?", "XX", "frontal", "bilateral", "plate", "apical"]),
    ],
)
def test_wordings_of_a_view(name, wordings):
    assert {wording: view_name(wording) for wording in wordings} == dict.fromkeys(wordings, name)


@pytest.mark.parametrize(
    ("tags", "name"),
    [
        ({"ViewCodeSequence": code("399173006")}, "lateral"),
        ({"ViewCodeSequence": code("R-10232", "destra")}, "lateral"),
        ({"ViewCodeSequence": code("7", "left lateral"), "ViewPosition": "PA"}, "lateral"),
        ({"ViewCodeSequence": code("R-10206")}, "AP"),
        ({"ViewCodeSequence": [], "PatientOrientation": ["P", "F"]}, "lateral"),
        ({"PatientOrientation": ["F", "AL"]}, "lateral"),
        ({"PatientOrientation": ["LA", "F"]}, None),
        ({"PatientOrientation": ["A", "F"], "ViewPosition": "PA"}, "PA"),
        ({"SeriesDescription": "W CHEST LAT"}, "lateral"),
        ({"SeriesDescription": "Chest PA/LAT"}, None),
    ],
)
def test_the_view_is_taken_from_any_tag_that_gives_it(tags, name):
    assert view_name(tags_of(**tags).view) == name


def test_other_parts_and_modalities_are_told_from_chests():
    for part in "SCAPULA", "THIGH", "THORACIC SPINE", "TSPINE", "THORACOLUMBAR", "STERNUM", "SACRUM", "THUMB", "KUB":
        assert objection("DX", part, None) == reasons.NOT_CHEST, part
    for part in "CHEST", "THORAX", "TÓRAX", "PORT CHEST", "CHESTABDOMEN", "HEART", "MEDIASTINUM", "THORACIC", "UNKNOWN":
        assert objection("DX", part, None) is None, part
    for modality in "RF", "BMD", "RTIMAGE", "OPT", "CT":
        assert objection(modality, "CHEST", None) == reasons.NOT_XRAY, modality
    for modality in "CR", "DX", "DR", "RG", "OT", "SC", "X-ray", None:
        assert objection(modality, "CHEST", None) is None, modality
    assert tags_of(AnatomicRegionSequence=code("72696002", "Knee")).body_part == "Knee"


@pytest.mark.parametrize(
    ("stated", "born", "examined", "age"),
    [
        ("", "19600615", "20200614", "059Y"),
        ("000Y", "19600615", "20200615", "060Y"),
        ("061Y", "19600615", "20200615", "061Y"),
        ("", "20200601", "20200615", "014D"),
        ("", b"1960.06.15", "20200615", "060Y"),
        ("", "19000101", "20190615", None),
        ("", "20000101", "20000101", None),
        ("", "20210101", "20200615", None),
    ],
)
def test_an_age_that_is_not_stated_comes_from_the_dates(stated, born, examined, age):
    assert tags_of(PatientAge=stated, PatientBirthDate=born, StudyDate=examined).age == age


def test_a_tag_is_read_in_its_character_set_and_kept_short():
    assert (
        decode(dicom(phantom(1), SpecificCharacterSet="ISO_IR 192", InstitutionName="Zoë 病院")).tags.institution
        == "Zoë 病院"
    )
    assert len(tags_of(syntax=IMPLICIT, ViewPosition=("UN", b"A" * 1_000_000)).view) <= 256


def test_a_raw_image_is_left_out(tmp_path):
    files = {
        "normal/by-class.dcm": dicom(phantom(1), SOPClassUID=uid.DigitalXRayImageStorageForProcessing),
        "normal/by-intent.dcm": dicom(phantom(2), PresentationIntentType="FOR PROCESSING"),
        "normal/shown.dcm": dicom(phantom(3), PresentationIntentType="FOR PRESENTATION"),
    }
    source = SourceFiles.under(write(tmp_path / "ward", files))
    rows = take_inventory(source, tmp_path / "cache", b"key").rows.sort_values("file")
    assert list(rows["left_out"].fillna("")) == [reasons.FOR_PROCESSING, reasons.FOR_PROCESSING, ""]
