"""Each layout, through the inventory that ingest takes."""

import io

import openpyxl
import pandas as pd
import pydicom
import pytest

from cxrflow.errors import CxrflowError
from cxrflow.imaging.phantom import phantom
from tests.support.images import dicom, xray


def test_cohen(read):
    table = """patientid,offset,sex,age,finding,view,modality,location,filename,
1,0,M,65,COVID-19,PA,X-ray,Milan,0.png,
1,3,M,65,"COVID-19, ARDS",AP Supine,X-ray,Milan,1.png,
2,,F,,Pneumonia/Viral/COVID-19,AP,X-ray,,2.PNG,
3,,,,COVID-19,L,X-ray,,3.png,
3,,,,COVID-19,Axial,CT,,4.png,
4,,,,todo,PA,X-ray,,5.png,
5,,,,,PA,X-ray,,6.png,
6,,,,No Finding,PA,X-ray,,gone.png,
"""
    layout, rows = read({"metadata.csv": table, "README.md": "words"} | {f"images/{n}.png": xray(n) for n in range(8)})
    assert layout == "cohen"
    assert rows["left_out"].value_counts().to_dict() == {
        "used": 3,
        "no label": 2,
        "not a frontal view": 1,
        "not an X-ray": 1,
        "file missing": 1,
        "not in the label table": 1,
        "not an image": 1,
    }
    used = rows[rows["left_out"] == "used"]
    assert list(used["findings"]) == [("covid-19",)] * 3
    assert list(used["view"]) == ["PA", "AP", "AP"]
    assert list(used["patient"]) == ["cohen/1", "cohen/1", "cohen/2"]


@pytest.mark.parametrize("level", ["images/", ""])
def test_radiography_with_masks_and_litter(read, level):
    classes = ["COVID", "Normal", "Viral Pneumonia"]
    files = {f"Set/{name}/{level}{name}-1.png": xray(at) for at, name in enumerate(classes)}
    litter = {"__MACOSX/Set/COVID/._COVID-1.png": b"x", "Set/.DS_Store": b"x", "Set/README.md.txt": "cite us"}
    layout, rows = read(files | litter | {"Set/COVID/masks/COVID-1.png": xray(9)})
    assert layout == "radiography"
    assert list(rows.loc[rows["left_out"] == "used", "findings"]) == [("covid-19",), ("normal",), ("viral",)]
    assert rows.loc["Set/COVID/masks/COVID-1.png", "left_out"] == "mask"


def test_kermany_in_an_archive_that_holds_itself_twice(read):
    names = [
        "test/PNEUMONIA/person1_virus_6.jpeg",
        "train/NORMAL/NORMAL2-IM-0851-0001-0001.jpeg",
        "train/PNEUMONIA/person1_bacteria_2.jpeg",
    ]
    layout, rows = read({top + name: xray(at) for at, name in enumerate(names) for top in ("x/", "x/chest_xray/")})
    used = rows[rows["left_out"] == "used"]
    assert layout == "kermany"
    assert list(used["findings"]) == [("viral",), ("normal",), ("bacterial",)]
    assert list(used["patient"]) == ["kermany/person1", "kermany/normal2-im-0851", "kermany/person1"]
    assert (rows["left_out"] == "duplicate").sum() == 3


@pytest.mark.parametrize("folder", ["images", "images_001/images"])
def test_nih(read, folder):
    table = "Image Index,Finding Labels,Follow-up #,Patient ID,Patient Age,Patient Gender,View Position\n"
    boxes = "Image Index,Finding Label,Bbox [x\na.png,Mass,1\n"
    files = {"Data_Entry_2017.csv": table + "a.png,Edema|Pleural_Thickening,0,7,058Y,F,AP\n", "BBox.csv": boxes}
    layout, rows = read(files | {f"{folder}/a.png": xray(1)})
    row = rows.loc[f"{folder}/a.png"]
    assert (layout, row["findings"], row["age"], row["sex"]) == ("nih", ("edema", "pleural-thickening"), 58, "F")


def test_a_mirror_that_has_saved_its_images_in_another_format(read):
    table = "Image Index,Finding Labels,Follow-up #,Patient ID\na.png,Mass,0,7\nb.png,Edema,0,8\n"
    _, rows = read({"Data_Entry_2017.csv": table, "images/a.jpg": xray(1), "images/b.pdf": b"%PDF"})
    assert rows["left_out"].to_dict() == {
        "images/a.jpg": "used",
        "b.png": "file missing",
        "images/b.pdf": "not an image",
    }
    _, rows = read({"l.csv": "file,label\na.png,x\na.jpg,y\nb.png,x\n", "a.jpg": xray(1), "b.png": xray(2)})
    assert rows.loc["a.jpg", "findings"] == ("y",)


@pytest.mark.parametrize(
    ("detailed", "expected"),
    [(True, ["lung-opacity", "normal", "other-abnormality"]), (False, ["lung-opacity", *["no-lung-opacity"] * 2])],
)
def test_rsna(read, detailed, expected):
    files = {f"stage_2_train_images/{name}.dcm": dicom(phantom(n), PatientID=name) for n, name in enumerate("abc")}
    files["stage_2_test_images/d.dcm"] = dicom(phantom(9))
    files["stage_2_train_labels.csv"] = "patientId,x,y,width,height,Target\na,1,1,9,9,1\na,5,5,9,9,1\nb,,,,,0\nc,,,,,0"
    if detailed:
        classes = "a,Lung Opacity\na,Lung Opacity\nb,Normal\nc,No Lung Opacity / Not Normal"
        files["stage_2_detailed_class_info.csv"] = f"patientId,class\n{classes}"
    layout, rows = read(files)
    assert (layout, list(rows["left_out"])) == ("rsna", ["used"] * 3 + ["not in the label table"])
    assert [name for names in rows["findings"] for name in names] == expected
    assert rows["patient"].isna().all()


def test_class_folders_learn_patients_from_subfolders_or_a_table(read):
    _, rows = read({f"{'ab'[n % 2]}/p{n // 2}/{n}.png": xray(n) for n in range(12)})
    assert rows["patient"].nunique() == 6
    _, rows = read({f"{'ab'[n % 2]}/batch{n // 2}/{n}.png": xray(n) for n in range(4)})
    assert rows["patient"].isna().all()
    layout, rows = read({"a/1.png": xray(1), "b/2.png": xray(2), "who.csv": "file,patient\n1.png,x\n2.png,x\n"})
    assert (layout, list(rows["patient"]), list(rows["findings"])) == ("class folders", ["/x"] * 2, [("a",), ("b",)])


def test_a_png_named_jpg_is_read_and_a_broken_one_is_counted(read):
    _, rows = read({"a/1.jpg": xray(1), "a/2.png": b"", "b/3.png": xray(3)[:200], "b/notes": "words"})
    assert list(rows["left_out"]) == ["used", "unreadable", "unreadable", "not an image"]


@pytest.mark.parametrize(
    "table",
    [
        "Accession Number;Diagnosis\n12;Covid 19\n13;normal\n",
        "StudyInstanceUID,label\n1.2.0,COVID\n1.2.1,Normal\n",
        "path,label\nD:\\export\\P0\\S0\\IM1,COVID\np1/s0/im1,Normal\n",
    ],
)
def test_a_dicom_export(read, table):
    def image(n, study, **tags):
        header = {"PatientID": f"MRN{study}", "AccessionNumber": f"00{12 + study}", "StudyInstanceUID": f"1.2.{study}"}
        about = {"PatientAge": "018M", "PatientSex": "F", "ViewPosition": "PA", "InstitutionName": "North Clinic"}
        return dicom(phantom(n), **header | about | tags)

    files = {"P0/S0/IM1": image(0, 0), "P1/S0/IM1": image(1, 1), "P1/S0/IM2": image(2, 1, ViewPosition="LL")}
    files |= {"P1/S1/IM1": image(3, 1, Modality="CT"), "P1/S2/IM1": image(4, 1, BodyPartExamined="KNEE")}
    _, rows = read(files | {"labels.csv": table})
    assert rows["left_out"].sort_index().tolist() == [
        "used",
        "used",
        "not a frontal view",
        "not an X-ray",
        "not a chest",
    ]
    first = rows.loc["P0/S0/IM1"]
    assert tuple(first[["findings", "patient", "view", "age", "sex"]]) == (("covid-19",), "/mrn0", "PA", 1.5, "F")
    assert first["site"].startswith("site-")


CLEAN = "file,label,patient,view,age,sex,site\n1.png,covid-19,7,PA,61.5,M,Köln\n2.png,normal,8,AP,40,F,Bonn\n"
IMAGES = {"1.png": xray(1), "2.png": xray(2)}


def workbook():
    book, stream = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Notes only"])
    sheet = book.create_sheet()
    for row in ["Export"], [], CLEAN.split()[0].split(","), ["1.png", "covid-19", 7.0, "PA", 61.5, "M", "Köln"]:
        sheet.append(row)
    sheet.append([])
    sheet.append(["2.png", "normal", 8, "AP", 40, "F", "Bonn"])
    book.save(stream)
    return stream.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("l.csv", CLEAN.replace(",", ";").replace("61.5", "61,5")),
        ("l.txt", CLEAN.replace(",", "\t").encode("utf-16")),
        ("L.CSV", CLEAN.replace("\n", "\r\n").encode("utf-8-sig")),
        ("l.csv", CLEAN.replace("\n", "\r")),
        ("l.csv", '"Chest" study, 2020\n\n' + CLEAN.replace("\n", "\n,,,,,,\n\n")),
        ("l.csv", "sep=;\n" + CLEAN.replace(",", " ; ")),
        ("l.csv", CLEAN.replace("file,label,patient,view,age", "File Name,LABEL,Patient_ID,View,Age (years)")),
        ("l.csv", CLEAN.replace(",7,PA", ",007,pa").replace("covid-19", "COVID").replace(",M,", ",male,")),
        ("l.csv", CLEAN.replace("1.png", "1").replace("2.png", "./2.PNG")),
        ("l.xlsx", workbook()),
    ],
    ids=range(10),
)
def test_a_table_as_spreadsheets_save_it_reads_like_a_clean_one(read, name, content):
    pd.testing.assert_frame_equal(read(IMAGES | {name: content})[1], read(IMAGES | {"l.csv": CLEAN})[1])


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"l.csv": "file,label,finding\n1.png,a,b\n"}, "'label' and 'finding' could both be the label"),
        ({"l.csv": "file,label\n1.png,COVID-19, ARDS\n"}, "row 2: more cells than headings"),
        ({"l.csv": 'file,label\n1.png,"a\n2.png,b\n'}, "quote is not closed"),
        ({"l.csv": "accession,label\n1.23457E+11,a\n"}, "rounded the accession"),
        ({"l.csv": "file,result\n1.png,a\n"}, "no column that is known as the label"),
        ({"l.csv": "accession,result\n1,a\n", "p/3.png": xray(3)}, "no column that is known as the label"),
        ({"l.csv": "file,label\n3.png,a\n", "a/3.png": xray(3), "b/3.png": xray(4)}, "could be a/3.png or b/3.png"),
        ({"l.xlsx": b"PK"}, "not a readable workbook"),
        ({"l.xls": b"old"}, "save it as CSV or XLSX"),
        ({}, "no labels found"),
    ],
)
def test_an_ambiguous_table_gets_a_message_with_the_cause(read, files, cause):
    with pytest.raises(CxrflowError, match=cause):
        read(IMAGES | files)


def test_a_patient_tag_outranks_folder_names_viewer_file_names_and_placeholders(read):
    def image(n):
        return dicom(phantom(n), PatientID="P1", PatientAge="070Y")

    layout, rows = read({f"{('normal', 'pneumonia')[n % 2]}/study{n}/IM-{n:04}-0001.IMA": image(n) for n in range(12)})
    assert (layout, set(rows["patient"]), set(rows["age"]), set(rows["left_out"])) == (
        "class folders",
        {"/p1"},
        {70},
        {"used"},
    )
    _, rows = read(
        {"1": image(1), "2": xray(2), "3": xray(3), "l.csv": "file;label;patient\n1;a;unknown\n2;a;1.204\n3;a;1204"}
    )
    assert list(rows["patient"]) == ["/p1", "/1204", "/1204"]


def test_a_row_for_a_study_takes_neither_its_lateral_nor_its_dose_report(read):
    report, stream = pydicom.dcmread(io.BytesIO(dicom(phantom(3), AccessionNumber="A1"))), io.BytesIO()
    report.SOPClassUID = pydicom.uid.XRayRadiationDoseSRStorage
    del report.Rows, report.PixelData
    report.save_as(stream)
    files = {
        f"{n}.dcm": dicom(phantom(n), AccessionNumber="A1", ViewPosition=view) for n, view in enumerate(["PA", "LL"])
    }
    _, rows = read(files | {"2.dcm": stream.getvalue(), "l.csv": "accession,label,view\nA1,Covid.,PA"})
    assert list(rows["left_out"]) == ["used", "not a frontal view", "not an image"]
    assert rows["findings"].iloc[0] == ("covid-19",)
