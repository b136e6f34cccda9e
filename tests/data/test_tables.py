"""Tables as people make and save them."""

import bz2
import gzip
import io
import json
import lzma
import shlex
import sys
import zipfile

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cxrflow import CxrflowError, Workspace
from cxrflow.data.sources import read_source
from cxrflow.data.sources.amendments import Amendments
from cxrflow.data.sources.files import SourceFiles
from cxrflow.data.sources.spreadsheet import decoded
from tests.support.commands import cxrflow, shell
from tests.support.images import fold_of, recipe, write, xray
from tests.support.tables import IMAGES, used


def zipped(content):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr("l.csv", content)
    return stream.getvalue()


def workbook(rows, formatted=()):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    for cell in formatted:
        book.active[cell].font = openpyxl.styles.Font(bold=True)
    book.save(stream)
    return stream.getvalue()


PLAIN = "file,label\na.png,normal\nb.png,edema|mass\nc.png,mass\n"
COLUMNS = "image_id,No Finding,Edema,Mass\na,1,0,0\nb,0,1,1\nc,0,0,1\n"
SAME = {
    "columns": {"l.csv": COLUMNS},
    "columns, in German Excel": {"l.csv": "Export 2020\n\n" + COLUMNS.replace(",", ";").replace("1", "1,0").upper()},
    "columns, from NumPy": {"l.csv": COLUMNS.replace("0", f"{0:.18e}").replace("1", f"{1:.18e}")},
    "columns, with blanks": {"l.csv": ",file,Edema,Mass\n0,a.png,,\n1,b.png,x,X\n2,c.png,,x\n"},
    "columns, in a workbook": {
        "l.xlsx": workbook([["file", "Edema", "Mass"], ["a", 0, 0], ["b", 1, 1], ["c", False, True]])
    },
    "rows": {"l.csv": "file,label\nb.png,Mass\na.png,No finding\nb.png,Edema\nc.png,Mass\nc.png,Mass\n"},
    "lists": {"l.csv": "file;labels\na.png;['normal']\nb.png;['Mass', ' Edema']\nc.png;[\"mass\"]\n"},
    "other lists": {"l.csv": "file;labels\na.png;('normal',)\nb.png;['mass' 'edema']\nc.png;[mass]\n"},
    "joined": {"l.csv": "Exam No,label\n1,normal\n02,edema|mass\n3,mass", "i.csv": "file,exam_no\na,1\nb,2\nc,3.0"},
    "joined by id": {
        "l.csv": "id,label\nc,normal\na,edema|mass\nb,mass",
        "i.csv": "id,file\nc,a.png\na,b.png\nb,c.png",
    },
    "joined by patient": {"l.csv": "mrn,Edema,Mass\n1,0,0\n2,1,1\n3,0,1", "i.csv": "file,patient\na,1\nb,2\nc,3"},
    "boxes beside labels": {"l.csv": PLAIN, "boxes.csv": "file,label,x_min\nb.png,edema,4\n"},
    "a diagnosis beside labels": {"l.csv": PLAIN, "i.csv": "file,mrn\na,1", "p.csv": "patient,diagnosis\n1,asthma"},
    "gzip": {"l.CSV.GZ": gzip.compress(PLAIN.encode())},
    "bzip2": {"l.tsv.bz2": bz2.compress(PLAIN.replace(",", "\t").encode())},
    "xz": {"l.csv.xz": lzma.compress(PLAIN.encode("utf-16"))},
    "zip": {"l.csv.zip": zipped(PLAIN)},
    "no header": {"l.csv": PLAIN.partition("\n")[2]},
    "no header, label first": {"l.csv": "My list\n\nnormal;a.png\nedema|mass;b.png\nmass;c.png\n"},
    "spaces": {"l.txt": "images/a.png No Finding\r\n\r\nb.png edema|mass\r\nc.png  mass"},
    "another word for the file": {"l.csv": PLAIN.replace("file", "Bild")},
    "Kaggle": {
        "train.csv": PLAIN.replace("file,label", "id,target").replace(".png", ""),
        "sample_submission.csv": "id,target\na,mass\n",
        "README.txt": "See a.png, b.png, and file, label.",
    },
    "far corners": {"l.xlsx": workbook([row.split(",") for row in PLAIN.split()], ["XFD1", "A1048576", "XFD1048576"])},
}


@pytest.mark.parametrize("name", SAME)
def test_each_form_of_a_table_says_the_same(read, name):
    assert used(read(IMAGES | SAME[name])[1]) == ["normal", "edema|mass", "mass"]


def test_what_is_uncertain_or_blank_beside_zeros_is_unknown_and_never_negative(workspace):
    table = "file,Edema,Pleural Effusion,Hernia\n0,1,-1,0\n1,,1,0\n2,0,0,0\n3,-1,,\n4,0,,\n"
    write(workspace.data / "own", {f"{n}.png": xray(n) for n in range(5)} | {"l.csv": table})
    classes = ["edema", "effusion", "hernia", "unrecorded"]
    fold = fold_of(workspace, recipe(classes=classes, multi_label=True, labels={"pleural-effusion": "effusion"}))
    rows, unknown = fold.used().sort_values("file"), np.nan
    expected = [[1, unknown, 0, unknown], [unknown, 1, 0, unknown], [0, 0, 0, unknown], [0, unknown, unknown, unknown]]
    np.testing.assert_array_equal(fold.targets(rows), expected)
    assert fold.summary()["own"]["left_out"] == {"no label": 1}
    assert fold_of(workspace, recipe(classes=["edema", "normal"])).summary()["own"]["labels"] == {
        "edema": 1,
        "normal": 1,
    }


@pytest.mark.parametrize(
    "names",
    [
        ["COVID-19 (1).png", "Normal-12.png"],
        ["images/p1_covid19.jpg", "images/p2_normal.jpg"],
        ["n/covid/1", "s/normal/2"],
    ],
)
def test_labels_in_names_or_under_several_folders(read, names):
    assert used(read({name: xray(at) for at, name in enumerate(names)})[1]) == ["covid-19", "normal"]


@pytest.mark.parametrize("folders", [("p10", "p11"), ("CXR_png", "CXR_png"), ("images_001", "images_002")])
def test_folders_that_are_no_classes_are_not_taken_for_them(read, folders):
    with pytest.raises(CxrflowError, match="no labels found"):
        read({f"{folder}/{at}.png": xray(at) for at, folder in enumerate(folders)})


SORTED = {"normal/a.png": xray(1), "covid/b.png": xray(2)}


@pytest.mark.parametrize(
    "tables",
    [
        {"l.csv": "file,lable\na.png,mass\nb.png,edema\n"},
        {"l.csv": "file,patient,Diagnose\na.png,1,mass\nb.png,2,edema\n"},
        {"l.csv": "Bild;Mein 'Befund'\na.png;mass\nb.png;edema\n"},
        {"l.csv": "a.png,mass,x,y,z\nb.png,edema,x,y,z\n"},
        {"1.csv": "file,label\na.png,mass\n", "2.csv": "file,lable\nb.png,edema\n"},
    ],
    ids=range(5),
)
def test_a_table_that_is_not_understood_stops_and_what_it_says_to_type_works(read, tables):
    with pytest.raises(CxrflowError, match="its headings are") as refused:
        read(SORTED | tables)
    column = shlex.split(str(refused.value).partition("--column ")[2].partition(" (the fields")[0])[0]
    assert used(read(SORTED | tables, column)[1]) == ["edema", "mass"]
    assert used(read(SORTED | tables, skip=list(tables))[1]) == ["covid-19", "normal"]


@pytest.mark.parametrize(
    "table",
    [
        "FILE NAME,FORMAT,SIZE,URL\na,PNG,1,x\nb,PNG,1,x",
        "file,patient,smoker,ward\na,1,0,x\nb,2,1,y",
        "class,count\nx,3",
    ],
)
def test_a_table_that_holds_no_labels_stops_nothing(read, table):
    assert used(read(SORTED | {"about.csv": table})[1]) == ["covid-19", "normal"]


def entries(root, images, tables, *columns):
    """By names alone."""
    source = SourceFiles(
        write(root, tables), {n: n for n in (*images.split(), *tables)}, typed=Amendments.typed(columns)
    )
    return sorted(read_source(source, "s")[0].entries, key=lambda entry: entry.file)


FLAT, NUMBERED, CLASSES = "a.png b.png c.png", "1.png 2.png 3.png", "covid/a.png normal/b.png normal/c.png"
BY_FOLDER, SHENZHEN = "covid-19 normal normal", "CHNCXR_0001_0.png CHNCXR_0002_1.png"
MEANT = {
    "covid is no id": (FLAT, {"l.csv": "file,COVID,Fluid\na,1,0\nb,0,1\nc,0,0"}, "covid-19 fluid normal"),
    "a mark in each row": (
        FLAT,
        {"l.csv": "file,finding,present\na,Edema,1\na,Mass,0\nb,Edema,0\nb,Mass,0\nc,Edema,-1\nc,Mass,1"},
        "edema normal mass",
    ),
    "a trailing separator": (FLAT, {"l.csv": "a.png,normal,\nb.png,mass,\nc.png,mass,"}, "normal mass mass"),
    "numbered rows of marks": (FLAT, {"l.csv": "0,a.png,1,0\n1,b.png,0,1\n2,c.png,0,0"}, "3 4 normal"),
    "folds": (FLAT, {"l.csv": PLAIN, "f.csv": "a.png,1\nb.png,2\nc.png,1"}, "normal edema|mass mass"),
    "splits": (FLAT, {"l.csv": COLUMNS, "f.csv": "a.png,train\nb.png,test"}, "normal edema|mass mass"),
    "an id that counts rows": (NUMBERED, {"l.csv": "id,scan,label\n1,3.png,c\n2,1.png,a\n3,2.png,b"}, "a b c"),
    "numbered patients": ("1/1.png 1/2.png 2/1.png", {"l.csv": "patient,label\n1,a\n2,b"}, "a a b"),
    "numbered studies": ("1/1.png 1/2.png 2/1.png", {"l.csv": "study_id,label\n1,a\n2,b"}, "a a b"),
    "class numbers": (CLASSES, {"train.txt": "covid/a.png 1\nnormal/b.png 0\nnormal/c.png 0"}, BY_FOLDER),
    "a legend": (CLASSES, {"classes.csv": "id,class\n0,normal\n1,covid"}, BY_FOLDER),
    "a note": (CLASSES, {"notes.txt": "a.png is blurry"}, BY_FOLDER),
    "a category": (CLASSES, {"l.csv": "file,patient,category\na,1,in\nb,2,in\nc,3,out"}, BY_FOLDER),
    "finer labels": (CLASSES, {"l.csv": "a.png,covid\nb.png,normal\nc.png,mass"}, "covid-19 normal mass"),
    "a ward": ("healthy/a.png sick/b.png", {"l.csv": "file,patient,ward\na,1,x\nb,2,y"}, "healthy sick"),
    "classes of classes": ("negative/normal/a.png positive/covid/b.png", {}, "negative positive"),
    "Shenzhen, sorted": ("healthy/CHNCXR_0001_0.png tb/CHNCXR_0002_1.png", {}, "healthy tb"),
    "Shenzhen, labelled": (SHENZHEN, {"l.csv": "file,label\nCHNCXR_0001_0,a\nCHNCXR_0002_1,b"}, "a b"),
    "Shenzhen, on Kaggle": (SHENZHEN, {"m.csv": "study_id,findings\nCHNCXR_0002_1.png,PTB"}, "normal tuberculosis"),
    "Open-i": (
        "1_IM.dcm.png 2_IM.dcm.png",
        {
            "p.csv": "uid,filename,projection\n1,1_IM.dcm.png,Frontal\n2,2_IM.dcm.png,Frontal",
            "r.csv": "uid,MeSH,Problems,image,findings\n1,normal,normal,Chest,Fine.\n2,x,Mass;Edema,Chest,Bad.",
        },
        "normal edema|mass",
    ),
}


@pytest.mark.parametrize("name", MEANT)
def test_the_labels_are_those_that_were_meant(tmp_path, name):
    images, tables, expected = MEANT[name]
    assert ["|".join(entry.findings) for entry in entries(tmp_path, images, tables)] == expected.split()


@pytest.mark.parametrize("heading", ["id", "patient"])
def test_a_patients_number_is_not_an_images(tmp_path, heading):
    tables = {
        "l.csv": "file,label,mrn\n1.png,a,3\n2.png,a,1\n3.png,a,9",
        "patients.csv": f"{heading},age\n1,10\n2,20\n3,30",
    }
    assert [entry.age for entry in entries(tmp_path, NUMBERED, tables)] == ["30", "10", None]


def test_a_spaced_lists_columns_can_be_named(tmp_path):
    found = entries(tmp_path, FLAT, {"l.txt": "a.png 61 mass\nb.png 7 edema"}, "label=3", "age=2")
    assert [(entry.findings, entry.age) for entry in found] == [(("mass",), "61"), (("edema",), "7")]


@pytest.mark.parametrize(
    ("images", "table", "cause"),
    [
        (FLAT, "file,Edema,Mass\na,1,0\nb,0,1\nc,maybe,0", "the column edema has 'maybe'"),
        (FLAT, "file;labels\na;{'Edema': 1, 'Mass': 0}", "give each finding a column"),
        (FLAT, "file;labels\na;[0, 1, 0]", "give each finding a column"),
        (CLASSES, "a.png,ab12\nb.png,cd34\nc.png,ef56", "--column label=2"),
        ("edema/a.png mass/b.png", "file,patient,smoker,portable\na,1,1,0\nb,2,0,1", "its headings are"),
        ("All247images/JPCLN001.png", "", "no labels found"),
    ],
)
def test_what_would_be_misread_is_refused(tmp_path, images, table, cause):
    with pytest.raises(CxrflowError, match=cause):
        entries(tmp_path, images, {"l.csv": table})


def test_named_columns_stay_with_the_source(tmp_path):
    def export(name, first):
        rows = f"Aufnahme;Befund;class\n1.png;Ödem;{first}\n2.png;normal;x\n".encode("cp1252")
        return write(tmp_path / name, {"1.png": xray(first), "2.png": xray(first + 1), "l.csv": rows})

    workspace = Workspace(tmp_path / "home", in_process=True)
    with pytest.raises(CxrflowError, match=r"no table has the heading 'befnud' .*'Aufnahme', 'Befund'"):
        workspace.add(export("a", 1), columns={"label": "Befnud"})
    said = cxrflow(workspace.home.root, "data", "add", tmp_path / "a", "--column", "label=befund").stdout
    assert "labels: ödem 1, normal 1" in said
    assert workspace.add(export("b", 3), "a").labels == {"ödem": 1, "normal": 1}
    assert workspace.add(export("c", 5), "a", replace=True).labels == {"ödem": 1, "normal": 1}
    assert workspace.add(workspace.home.data / "a", "copy").labels == {"ödem": 1, "normal": 1}
    assert fold_of(workspace.home).header.classes == ("normal", "ödem")


def test_a_source_that_was_taken_before_stays_readable_beside_a_table_that_is_not_understood(workspace):
    write(workspace.data / "own", SORTED | {"l.csv": "file,lable\na.png,mass\n"})
    assert fold_of(workspace).summary()["own"]["labels"] == {"covid-19": 1, "normal": 1}


WESTERN = ["consolidação", "Größe", "œdème", "38 °C", "€", "±", "ÑANDÚ", "normal"]


@given(st.data(), st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]), st.sampled_from([1, 30]))
def test_the_three_encodings_always_read_rightly(data, encoding, repeats):
    words = st.sampled_from(WESTERN + ["肺炎", "пневмония", "폐렴", "😀"] * (encoding != "cp1252"))
    text = "file,label\r\n" + "".join(f"1.png,{word}\r\n" for word in data.draw(st.lists(words, min_size=1))) * repeats
    assert str(decoded(text.encode(encoding))) == text


@pytest.mark.parametrize(
    ("word", "encoding"), [("肺炎", "gbk"), ("正常", "shift_jis"), ("肺炎", "shift_jis"), ("норма", "cp1251")]
)
def test_another_encoding_is_refused(read, word, encoding):
    with pytest.raises(CxrflowError, match=r"UTF-8, UTF-16 and cp1252: save .* as 'CSV UTF-8'"):
        read(IMAGES | {"l.csv": f"file,label\na.png,{word}\n".encode(encoding)})


def test_files_that_are_no_images_are_named_as_the_cause(tmp_path):
    workspace = Workspace(tmp_path, in_process=True)
    write(workspace.home.data / "jsrt", {"nodule/1.IMG": bytes(range(256)), "normal/2.IMG": bytes(range(255))})
    assert workspace.check().problems == ["source jsrt has no usable image (not an image: 2)"]


MEASURED = """
import json, resource, sys, time
from pathlib import Path
import openpyxl
from cxrflow.data.sources import read_folder
from cxrflow.data.sources.entry import Folder
resource.setrlimit(resource.RLIMIT_DATA, (2**32, 2**32))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
path, before = Path(sys.argv[1]), time.process_time()
try:
    said = len(read_folder(Folder(path.parent.joinpath, ["a.png", path.name])).entries)
except Exception as error:
    said = error
peak = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024
print(json.dumps([str(said), time.process_time() - before, peak]))
"""
COSTLY = {
    "rows.csv": (lambda: b"file,label\n" + b"a,b\n" * 15_000_000, "over the limit of 500,020 rows"),
    "wide.csv": (lambda: b"file,label" + b"," * 60_000_000, "a line over the limit"),
    "bomb.csv.gz": (lambda: gzip.compress(bytes(2**24)) * 200, "over the limit of 256 MiB"),
    "far.xlsx": (lambda: workbook([["file", "label"], ["a", "b"]], ["XFD1", "XFD1048576"]), "1"),
}


@pytest.mark.parametrize("name", COSTLY)
def test_a_costly_table_is_done_with_in_2_seconds_and_500_megabytes(tmp_path, name):
    make, expected = COSTLY[name]
    said, seconds, memory = json.loads(shell(sys.executable, "-c", MEASURED, write(tmp_path, {name: make()}) / name))
    assert said == expected if expected.isdigit() else expected in said
    assert seconds < 2
    assert memory < 500e6
