"""`data forget`."""

import gzip
import io
import shutil
import socket
import zipfile
from contextlib import suppress

import openpyxl
import pandas as pd
import pydicom
import pytest

from cxrflow import CxrflowError, Workspace
from cxrflow.data.cache.pixels import content_hash
from cxrflow.data.forgetting import erasing
from cxrflow.data.splitting.record import read_record
from cxrflow.data.storage import publishing
from cxrflow.imaging.phantom import phantom
from cxrflow.imaging.transforms import thumbnail
from cxrflow.recipes.loading import load_recipe
from tests.support.commands import cxrflow, cxrflow_json
from tests.support.images import as_a_run_does, current_files, dicom, fold_of, jpeg_copy, write, xray

ID = "MRN-00042"


def image(patient, visit=0):
    name = ID if patient == 0 else f"P{patient}"
    return dicom(phantom(patient, visit), PatientID=name, AccessionNumber=f"ACC-{patient}-{visit}")


def export(folder, visits):
    rows = [f'ACC-{n}-{visit};{("opacity", "clear")[n % 2]};"Größe\r\n{n}"' for n, visit in visits]
    files = {f"s{n}-{visit}/IM1": image(n, visit) for n, visit in visits}
    return write(folder, files | {"l.csv": "\r\n".join(["Export", "accession;label;notes", *rows]).encode("cp1252")})


def readable(path):
    """A file's bytes, and what they unpack to."""
    yield (data := path.read_bytes())
    with suppress(Exception):
        yield gzip.decompress(data)
    with suppress(Exception), zipfile.ZipFile(path) as archive:
        yield from map(archive.read, archive.namelist())
    with suppress(Exception):
        yield pd.read_parquet(path).to_csv().encode()


def holding(folder, *signs):
    signs = [sign.lower().encode() if isinstance(sign, str) else sign.lower() for sign in signs]
    files = (path for path in folder.rglob("*") if path.is_file())
    return [path for path in files if any(sign in data.lower() for data in readable(path) for sign in signs)]


def signs_of(*images):
    hashes = [content_hash(data) for data in images]
    return [ID, "ACC-0-", thumbnail(phantom(0)).tobytes(), *hashes, *(data[-4000:] for data in images)]


@pytest.fixture
def here(workspace, tmp_path, monkeypatch):
    """Patient 0 has two studies, one only in an old version, and a copy in another source. A folder is the remote."""
    monkeypatch.setenv("CXRFLOW_DATA_REMOTE", str(tmp_path / "remote"))
    here = Workspace(workspace.root, in_process=True)
    here.add(export(tmp_path / "old", [(0, 1), (1, 0)]), "ward")
    here.push()
    here.add(export(tmp_path / "new", [(n, 0) for n in range(8)]), "ward", replace=True)
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for row in ["file", "label", "patient"], ["c.jpg", "opacity", 5], ["o.png", "=clear", 5]:
        book.active.append(row)
    book.active["B3"].data_type = "s"
    book.save(stream)
    files = {"c.jpg": jpeg_copy(0), "o.png": xray(20), "l.xlsx": stream.getvalue(), "masks/c.png": xray(30)}
    here.add(write(tmp_path / "web", files | {"list.txt.gz": gzip.compress(b"c.jpg\no.png\n")}))
    here.push()
    return here


SIGNS = [*signs_of(image(0), image(0, 1), jpeg_copy(0)), "c.jpg"]


def test_nothing_of_the_patient_is_left_and_everything_of_the_others(here, tmp_path):
    before, names = as_a_run_does(here.home).used(), [entry["version"] for entry in here.versions()]
    here.check()
    write(here.home.logs, {"old.log": f"reading {ID}"})
    held = current_files(here.home)
    listed = cxrflow(
        here.home.root, "data", "forget", "--patient", ID.lower(), CXRFLOW_DATA_REMOTE=str(tmp_path / "remote")
    )
    assert all(words in listed.stdout for words in ("ward/s0-1/IM1", "web/c.jpg", "Nothing was erased"))
    assert (current_files(here.home), len(here.versions())) == (held, 3)

    done = here.forget(ID, yes=True)
    assert done.files == ["ward/s0-0/IM1", "ward/s0-1/IM1", "web/c.jpg", "web/masks/c.png"]
    assert done.rows == {"ward/l.csv": 1, "web/l.xlsx": 1, "web/list.txt.gz": 1}
    assert (done.versions, done.other_patients, done.finished) == (sorted(names), ["5"], True)
    assert holding(here.home.root, *SIGNS) == holding(tmp_path / "remote", *SIGNS) == []

    columns = ["file", "hash", "labels", "patient", "split"]
    others = before[~before["file"].isin(done.files)].reset_index(drop=True)
    pd.testing.assert_frame_equal(fold_of(here.home).used()[columns], others[columns])
    assert len(here.versions()) == 3
    here.restore(names[0][:8])
    assert (here.home.data / "ward/l.csv").read_bytes().decode("cp1252").endswith('notes\r\nACC-1-0;clear;"Größe\r\n1"')
    elsewhere = Workspace(tmp_path / "elsewhere", in_process=True)
    elsewhere.restore(here.versions()[2]["version"])
    assert len(current_files(elsewhere.home)) == len(held) - 3

    assert here.forget(ID, yes=True).files == []
    with pytest.raises(CxrflowError, match="1 images that `data forget` has erased"):
        here.add(tmp_path / "new", "ward")
    assert here.add(tmp_path / "new", "again", readmit=True).files == 9


@pytest.mark.parametrize(
    "step", ["history.replace_in_history", "traces._erase_from_cache", "remote.erase_from_remote", "shutil.rmtree"]
)
def test_one_that_is_killed_is_finished_by_running_it_again(here, tmp_path, monkeypatch, step):
    as_a_run_does(here.home)
    module, name = step.split(".")
    real = getattr(getattr(erasing, module), name)

    def killed(*arguments, **options):
        if module != "shutil" or arguments[0] == here.home.cache / "dvc":
            raise KeyboardInterrupt
        return real(*arguments, **options)

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patched.setattr(getattr(erasing, module), name, killed)
        here.forget(ID, yes=True)
    assert here.forget(ID, yes=True).finished
    assert holding(here.home.root, *SIGNS) == holding(tmp_path / "remote", *SIGNS) == []
    for entry in here.versions():
        here.restore(entry["version"])
        assert "ward/s1-0/IM1" in current_files(here.home)


def test_a_remote_that_is_away_is_named_and_done_later(here, tmp_path, monkeypatch):
    with socket.socket() as silent, monkeypatch.context() as patched:
        silent.bind(("127.0.0.1", 0))  # It does not listen.
        patched.setenv("CXRFLOW_DATA_REMOTE", "s3://away/data")
        patched.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{silent.getsockname()[1]}")
        patched.setenv("AWS_MAX_ATTEMPTS", "1")
        done = Workspace(here.home.root, in_process=True).forget(ID, yes=True)
    assert (done.finished, done.not_reached[0][:11]) == (False, "the remote:")
    assert holding(here.home.root, ID, SIGNS[2]) == [] != holding(tmp_path / "remote", ID)
    assert here.forget(ID, yes=True).finished
    assert holding(here.home.root, *SIGNS) == holding(tmp_path / "remote", *SIGNS) == []


def test_an_id_means_one_patient_and_takes_what_else_is_theirs(workspace):
    here, report, stream = (
        Workspace(workspace.root, in_process=True),
        pydicom.dcmread(io.BytesIO(image(0))),
        io.BytesIO(),
    )
    del report.Rows, report.PixelData
    report.save_as(stream)
    table = "file,label,patient\n1.dcm,mass,7\n2.dcm,mass,8\ngone.dcm,mass,7\n"
    files = {"7/1.dcm": image(0), "7/letter.pdf": "x", "8/2.dcm": image(1), "dose": stream.getvalue(), "l.csv": table}
    write(workspace.data / "ward", files | {"p.csv": "patient,age\n007,50\n8,60\n", "notes.md": f"Call {ID}."})
    nih = "Image Index,Finding Labels,Follow-up #,Patient ID\na.png,Mass,0,7\n"
    write(workspace.data / "nih", {"a.png": xray(9), "d.csv": nih})
    for cause, typed in ("nih, ward have different patients", "7"), ("no version holds", "9"), ("is no id", "unknown"):
        with pytest.raises(CxrflowError, match=cause):
            here.forget(typed, yes=True)
    assert here.forget("7", "nih").files == here.forget("nih/7").files == ["nih/a.png"]
    done = here.forget(ID, yes=True)
    assert (done.files, done.rows) == (
        ["ward/7/1.dcm", "ward/7/letter.pdf", "ward/dose"],
        {"ward/l.csv": 2, "ward/p.csv": 1},
    )
    assert "ward/notes.md has the id in it" in done.not_reached[0]
    assert (workspace.data / "nih/d.csv").read_text() == nih


def test_what_only_shares_a_name_or_a_number_stays(workspace):
    table = "file,label,patient\na/3.dcm,mass,7\nb/7.dcm,mass,3\n"
    files = {"a/3.dcm": image(0), "a/3.pdf": "a", "b/7.dcm": image(1), "b/3.pdf": "b", "c/3.dcm": "damaged"}
    write(workspace.data / "ward", files | {"l.csv": table, "p.csv": "patient,age\n3,30\n7,70\n"})
    done = Workspace(workspace.root, in_process=True).forget("7")
    assert (done.files, done.rows) == (["ward/a/3.dcm", "ward/a/3.pdf"], {"ward/l.csv": 1, "ward/p.csv": 1})


def test_a_row_never_goes_without_its_image(workspace):
    rows = "".join(f"{n}.png,mass,0000\n" for n in range(10))
    write(
        workspace.data / "own", {f"{n}.png": xray(n + 9) for n in range(10)} | {"l.csv": "file,label,patient\n" + rows}
    )
    write(workspace.data / "rsna", {f"{ID}.dcm": image(0), "class_info.csv": f"patientId,class\n{ID},Normal\n"})
    here = Workspace(workspace.root, in_process=True)
    assert here.forget(ID).files == [f"rsna/{ID}.dcm"]
    with pytest.raises(CxrflowError, match="no version holds"):
        here.forget("0000")


def test_the_models_that_learned_are_named_and_the_reports_lose_the_patient(demo, tmp_path):
    there = Workspace(shutil.copytree(demo.home, tmp_path / "home"), in_process=True)
    fold = fold_of(there.home, load_recipe("demo"))
    trained, tested = (fold.used(split)["patient"][0][1:] for split in ("train", "test"))
    assert there.forget(trained).models == ["demo/1"]
    done = cxrflow_json(there.home.root, "data", "forget", "--patient", tested, "--yes")
    assert (done["models"], done["rows"][".cxrflow/reports/demo/1/predictions.csv"]) == ([], len(done["files"]))
    assert holding(there.home.root, tested) == []
    assert there.load("demo").predict(xray(900, opacity=True))["label"] == "opacity"


@pytest.mark.servers
def test_a_cluster_forgets_too_also_what_another_workspace_published(s3, tmp_path, monkeypatch):
    s3.create_bucket(Bucket="forgetting")
    monkeypatch.setenv("CXRFLOW_DATA_REMOTE", "s3://forgetting/data")
    ours, theirs, pod = (Workspace(tmp_path / name, in_process=True) for name in ("ours", "theirs", "pod"))
    for visit, workspace in enumerate([ours, theirs]):
        workspace.add(export(tmp_path / str(visit), [(0, visit), (1, visit)]), "ward")
        as_a_run_does(workspace.home)
        workspace.publish()
    s3.put_object(Bucket="forgetting", Key="data/cache/1/decoder-1/thumbnails/a.zip", Body=SIGNS[2])
    assert ours.forget(ID, yes=True).finished

    remote = publishing.open_remote(pod.home)
    for name in remote.names():
        remote.download(name, tmp_path / "mirror" / name)
    assert holding(tmp_path / "mirror", *SIGNS) == []
    pod.restore(publishing.published(remote))
    assert set(current_files(pod.home)) == {"ward/l.csv", "ward/s1-1/IM1"}
    publishing.share_splits(pod.home, remote)
    assert "patient:/p1" in read_record(pod.home.splits).index
