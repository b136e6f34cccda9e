"""Public sets, in the layouts that their publishers ship."""

import gzip

import pytest

from cxrflow.imaging.phantom import phantom
from tests.support.images import dicom, xray
from tests.support.tables import IMAGES, used

MASK = xray(99)


def test_chexpert(read):
    header = "Path,Sex,Age,Frontal/Lateral,AP/PA,No Finding,Edema,Pneumonia,Support Devices\n"
    names = ["train/patient00001/study1/view1_frontal.jpg", "train/patient00001/study1/view2_lateral.jpg"]
    names += ["valid/patient64541/study1/view1_frontal.jpg"]
    train = f"v1.0/{names[0]},Female,60,Frontal,AP,,1.0,-1.0,0.0\nv1.0/{names[1]},Female,60,Lateral,,,1.0,-1.0,0.0\n"
    tables = {"train.csv": header + train, "valid.csv": header + f"v1.0/{names[2]},Male,7,Frontal,PA,1.0,0.0,0.0,0.0"}
    tables["train_cheXbert.csv"] = header + train.replace("-1.0", "1.0")
    layout, rows = read({name: xray(at) for at, name in enumerate(names)} | tables)
    assert used(rows, "patient", "view", "given") == [
        ("edema", "chexpert/1", "AP", "train"),
        ("normal", "chexpert/64541", "PA", "validation"),
    ]
    assert (layout, rows.loc[names[0], "unknown"]) == ("chexpert", ("pneumonia",))
    assert rows.loc[names[1], "left_out"] == "not a frontal view"


@pytest.mark.parametrize("whole", [True, False])
def test_mimic(read, whole):
    files = {f"files/p1{n}/p1{n}000001/s5000000{n}/d{n}.jpg": xray(n) for n in range(2)}
    labels = "subject_id,study_id,Edema,No Finding\n10000001,50000000,,1.0\n11000001,50000001,1.0,\n1,2,0.0,\n"
    tables = {"chexpert": labels, "negbio": labels.replace(",1.0,", ",-1.0,")}
    if whole:
        ids = "d0,10000001,50000000", "d1,11000001,50000001"
        tables["metadata"] = f"dicom_id,subject_id,study_id,ViewPosition,Rows\n{ids[0]},PA,1\n{ids[1]},AP,1\n"
        tables["split"] = f"dicom_id,subject_id,study_id,split\n{ids[0]},validate\n{ids[1]},test\n"
    files |= {f"mimic-cxr-2.0.0-{name}.csv.gz": gzip.compress(text.encode()) for name, text in tables.items()}
    layout, rows = read(files)
    assert (layout, used(rows, "patient")) == ("mimic", [("normal", "mimic/10000001"), ("edema", "mimic/11000001")])
    assert not whole or used(rows, "view", "given") == [("normal", "PA", "validation"), ("edema", "AP", "test")]


def test_vindr_from_kaggle_and_from_physionet(read):
    files = {f"{'train' if n < 2 else 'test'}/i{n}.dicom": dicom(phantom(n)) for n in range(3)}
    boxes = "image_id,class_name,class_id,rad_id,x_min\ni0,No finding,14,R1,\ni0,No finding,14,R2,\n"
    boxes += "i1,Cardiomegaly,3,R1,9\ni1,Nodule/Mass,8,R2,40\n"
    assert used(read(files | {"train.csv": boxes})[1]) == ["normal", "cardiomegaly|nodule/mass"]
    files["annotations/annotations_train.csv"] = boxes
    readers = "i0,R1,0,0,1\ni0,R2,0,0,1\ni1,R1,1,0,0\ni1,R2,1,1,0\n"
    files["annotations/image_labels_train.csv"] = "image_id,rad_id,Cardiomegaly,Tuberculosis,No finding\n" + readers
    files["annotations/image_labels_test.csv"] = "image_id,Cardiomegaly,Tuberculosis,No finding\ni2,0,1,0\n"
    assert used(read(files)[1], "given") == [
        ("tuberculosis", "test"),
        ("normal", "train"),
        ("cardiomegaly|tuberculosis", "train"),
    ]


def test_padchest(read):
    table = (
        ",ImageID,ImageDir,StudyDate_DICOM,StudyID,PatientID,PatientSex_DICOM,ViewPosition_DICOM,Projection,Labels\n"
    )
    table += "0,a.png,0,20140915,20536686640136348236148679891455886468,83986,F,POSTEROANTERIOR,PA,['normal']\n"
    table += "1,b.png,0,20150914,1,313,M,,AP_horizontal,\"['pulmonary fibrosis', ' unchanged', 'kyphosis']\"\n"
    table += "2,c.png,0,20150914,2,313,M,,PA,['exclude']\n"
    layout, rows = read(
        IMAGES | {"PADCHEST_chest_x_ray_images_labels_160K_01.02.19.csv.gz": gzip.compress(table.encode())}
    )
    assert (layout, used(rows, "patient", "view", "sex")) == (
        "padchest",
        [("normal", "padchest/83986", "PA", "F"), ("kyphosis|pulmonary-fibrosis", "padchest/313", "AP", "M")],
    )


def test_covidx(read):
    files = {"train/a.png": xray(1), "train/COVID-19 (7).png": xray(2), "test/c.png": xray(3)}
    lists = {
        "train_COVIDx9A.txt": "7 a.png normal rsna\nCOVID 1 COVID-19 (7).png COVID-19 sirm\n8 gone.png normal rsna\n"
    }
    _, rows = read(files | lists | {"test_COVIDx9A.txt": "9 c.png pneumonia\n"})
    assert used(rows, "patient", "site", "given") == [
        ("pneumonia", "/9", "", "test"),
        ("covid-19", "/covid 1", "sirm", "train"),
        ("normal", "/7", "rsna", "train"),
    ]


@pytest.mark.parametrize(("top", "prefix"), [("MontgomerySet/", "MCUCXR"), ("Lung Segmentation/", "CHNCXR")])
def test_shenzhen_and_montgomery(read, top, prefix):
    files = {}
    for n in range(2):
        name = f"{prefix}_000{n}_{n}"
        files |= {
            f"{top}CXR_png/{name}.png": xray(n),
            f"{top}ClinicalReadings/{name}.txt": "male 45yrs\nnormal, age: 3",
        }
        files |= {f"{top}ManualMask/leftMask/{name}.png": MASK, f"{top}more/{name}_mask.png": MASK}
    layout, rows = read(files)
    assert (layout, used(rows), (rows["left_out"] == "mask").sum()) == ("nlm", ["normal", "tuberculosis"], 4)


def test_covid_qu_ex(read):
    files = {}
    for at, part in enumerate(["Infection Segmentation Data", "Lung Segmentation Data"]):
        for n, label in enumerate(["COVID-19", "Non-COVID", "Normal"], 3 * at):
            folder = f"{part}/{part}/{('Train', 'Test')[at]}/{label}"
            files |= {f"{folder}/images/{n}.png": xray(n)}
            files |= {f"{folder}/{kind} masks/{n}.png": MASK for kind in ("lung", "infection")}
    labels = ["covid-19", "non-covid", "normal"]
    assert used(read(files)[1], "given") == [(label, split) for split in ("train", "test") for label in labels]


@pytest.mark.parametrize(
    "table",
    [
        {"train/_classes.csv": "filename, Unlabeled, normal, tb\n{0}, 0, 0, 1\n{1}, 0, 0, 1\n{2}, 0, 1, 0\n"},
        {"train/_annotations.csv": "filename,width,height,class,xmin\n{0},9,9,tb,1\n{1},9,9,tb,1\n{2},9,9,normal,1\n"},
    ],
)
def test_roboflow_keeps_the_copies_of_an_image_together(read, table):
    names = [f"x{n // 2}_png.rf.{n:032x}.jpg" for n in range(3)]
    files = {f"train/{name}": xray(n) for n, name in enumerate(names)} | {"README.roboflow.txt": "Exported, today."}
    _, rows = read(files | {name: text.format(*names) for name, text in table.items()})
    assert used(rows, "patient") == [("tb", "/x0_png"), ("tb", "/x0_png"), ("normal", "/x1_png")]
