"""No command deletes or overwrites a file unless a verified copy of it is in a version, or stops half way."""

import os
import shutil
import signal
from pathlib import Path

import pytest

from cxrflow.data.cache.pixels import content_hash
from cxrflow.data.storage.adding import add_source
from cxrflow.data.storage.versions import listing, restore, snapshot
from cxrflow.errors import CxrflowError
from tests.support.commands import cxrflow, cxrflow_json, signal_at
from tests.support.images import class_folders, fold_of, write, xray

OLD, NEW = class_folders(range(6)), class_folders(range(6, 12))


@pytest.fixture
def add(workspace, tmp_path):
    def add(files, name="own", replace=False):
        folder = write(tmp_path / f"in{len(list(tmp_path.iterdir()))}", files)
        return add_source(workspace, str(folder), name, replace).version

    return add


def held(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def versions(workspace):
    return [entry["version"] for entry in cxrflow_json(workspace.root, "data", "versions")]


def damage(workspace, name):
    path = workspace.root / ".dvc/cache/files/md5" / name[:2] / name[2:]
    path.chmod(0o644)
    path.write_bytes(path.read_bytes()[::-1])
    path.chmod(0o444)


def edit_unnoticed(path):
    status, content = path.stat(), path.read_bytes()[:-1] + b"!"
    path.write_bytes(content)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    return content


@pytest.mark.parametrize("linked", ["own", "own/clear"])
def test_restore_does_not_write_through_a_link(workspace, add, tmp_path, linked):
    first = add(OLD)
    add(NEW, "other")
    theirs = write(tmp_path / "elsewhere", dict.fromkeys(["clear/1.png", "1.png"], b"the only copy"))
    shutil.rmtree(workspace.data / linked)
    (workspace.data / linked).symlink_to(theirs)
    with pytest.raises(CxrflowError, match=f"data/{linked} is a link"):
        restore(workspace, first)
    assert held(theirs) == dict.fromkeys(["clear/1.png", "1.png"], b"the only copy")
    assert held(workspace.data / "other") == NEW


@pytest.mark.parametrize("replace", [False, True])
@pytest.mark.parametrize("hidden_by", [{".dvcignore": "/.cxrflow\ndata/ward\n"}, {"data/ward/.dvc/config": ""}])
def test_add_leaves_a_source_that_dvc_does_not_see(workspace, add, hidden_by, replace):
    add(OLD)
    write(workspace.root, hidden_by | {"data/ward/clear/7.png": "the only copy"})
    with pytest.raises(CxrflowError, match="DVC does not version data/ward"):
        add(NEW, "ward", replace)
    assert (workspace.data / "ward/clear/7.png").read_text() == "the only copy"


def test_a_single_file_that_dvc_ignores_is_neither_deleted_nor_overwritten(workspace, add):
    first = add(OLD)
    write(workspace.root, {".dvcignore": "/.cxrflow\n1.png\n*.txt\n", "data/own/notes.txt": "mine"})
    write(workspace.data, {"own/clear/1.png": "the only copy"})
    add(NEW, replace=True)
    with pytest.raises(CxrflowError, match=r"own/clear/1\.png is in the way"):
        restore(workspace, first)
    assert held(workspace.data / "own") == NEW | {"notes.txt": b"mine", "clear/1.png": b"the only copy"}


@pytest.mark.parametrize("command", ["restore", "replace"])
@pytest.mark.parametrize("trouble", ["object", "listing", "edit", "edit that no time stamp shows"])
def test_a_file_goes_only_once_a_sound_copy_is_in_a_version(workspace, add, monkeypatch, command, trouble):
    if "stamp" in trouble:
        monkeypatch.setattr("cxrflow.data.storage.repository._KnownHashes._stamped", staticmethod(dict))
    first, second = add(OLD), add(NEW)
    if trouble.startswith("edit"):
        edit_unnoticed(workspace.data / "own/clear/7.png")
    else:
        damage(workspace, second if trouble == "listing" else content_hash(NEW["clear/7.png"]))
    before = held(workspace.data)
    restore(workspace, first) if command == "restore" else add(OLD, replace=True)
    assert held(workspace.data / "own") == OLD
    restore(workspace, versions(workspace)[-2])
    assert held(workspace.data) == before


def test_restoring_the_present_version_undoes_an_edit_that_dvc_did_not_notice(workspace, add):
    version = add(OLD)
    edit_unnoticed(workspace.data / "own/clear/1.png")
    restore(workspace, version)
    assert held(workspace.data / "own") == OLD


def test_a_run_sees_an_edit_that_keeps_the_size_and_the_time(workspace, add):
    before = add(OLD)
    content = edit_unnoticed(workspace.data / "own/clear/1.png")
    assert listing(workspace, snapshot(workspace))["own/clear/1.png"] == content_hash(content)
    assert versions(workspace) == [before, snapshot(workspace)]


def test_files_that_have_not_changed_are_not_read_again(workspace, add, monkeypatch):
    version, opened, real = add(OLD), [], open
    monkeypatch.setattr("builtins.open", lambda file, *a, **k: opened.append(str(file)) or real(file, *a, **k))
    write(workspace.data, {"own/new.png": xray(50)})
    assert snapshot(workspace) != version
    assert {Path(file).name for file in opened if file.endswith(".png")} == {"new.png"}


def test_a_change_syncs_what_it_relies_on_in_time_and_not_the_whole_machine(workspace, add, monkeypatch):
    add(OLD)
    journal, synced = workspace.state / "changing.json", {False: set(), True: set()}
    monkeypatch.delattr("os.sync")
    monkeypatch.setattr("os.fsync", lambda descriptor: synced[journal.exists()].add(os.fstat(descriptor).st_ino))
    add(NEW, replace=True)

    def copies(files):
        keys = map(content_hash, files.values())
        return [workspace.root / ".dvc/cache/files/md5" / key[:2] / key[2:] for key in keys]

    before_the_journal = [*copies(OLD), *(workspace.data / "own" / name for name in NEW)]
    before_it_goes = [*copies(NEW), workspace.data / "own/clear", workspace.data / "own", workspace.root / "data.dvc"]
    assert {path.stat().st_ino for path in before_the_journal} <= synced[False]
    assert {path.stat().st_ino for path in before_it_goes} <= synced[True]


def test_push_sends_no_damaged_object(workspace, add, tmp_path):
    add(OLD)
    damage(workspace, content_hash(OLD["clear/1.png"]))
    cxrflow(workspace.root, "data", "push", CXRFLOW_DATA_REMOTE=str(tmp_path / "remote"))
    sent = held(tmp_path / "remote/files/md5")
    assert len(sent) == 7
    assert all(name.replace("/", "").startswith(content_hash(content)) for name, content in sent.items())


@pytest.mark.parametrize("inner", ["+2/", "+2/+2/"])
def test_an_origin_with_parts_of_its_own_overwrites_no_image(workspace, add, inner):
    exports = [{"clear/1.png": xray(n), "opacity/2.png": xray(n + 1)} for n in (10, 20, 30)]
    add(exports[0]), add(exports[1])
    for _ in range(2):
        add(exports[0] | {inner + name: content for name, content in exports[2].items()})
        assert sorted(held(workspace.data).values()) == sorted(file for part in exports for file in part.values())


def test_a_table_of_the_new_files_alone_takes_no_patient_id_away(workspace, add):
    def table(files):
        return "file,patient\n" + "".join(f"{name},p{at % 3}\n" for at, name in enumerate(files))

    add(OLD | {"who.csv": table(OLD)})
    with pytest.raises(CxrflowError, match="would leave 6 images without their patient id"):
        add(OLD | NEW | {"who.csv": table(NEW)})
    add(OLD | NEW | {"who-else.csv": table(NEW)})
    assert fold_of(workspace).used()["patient"].count() == 12


@pytest.mark.parametrize("kind", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize("moment", ["data/own/clear/3.png", "data.dvc"])
def test_an_interrupted_restore_ends_in_the_version_before_or_after(workspace, add, kind, moment):
    first, second = add(OLD), add(NEW, replace=True)
    signal_at(workspace.root, kind, moment, "data", "restore", first)
    if kind == signal.SIGINT:
        assert held(workspace.data / "own") in (OLD, NEW)
    expected = {first: OLD, second: NEW}[snapshot(workspace)]
    assert held(workspace.data / "own") == expected
    assert set(versions(workspace)) == {first, second}


def test_a_file_edited_after_a_killed_restore_is_not_lost_to_its_completion(workspace, add):
    first = add(OLD)
    add({name: xray(90 + at) for at, name in enumerate(OLD)}, replace=True)
    signal_at(workspace.root, signal.SIGKILL, "data/own/", "data", "restore", first)
    write(workspace.data, {"own/clear/3.png": "the only copy"})
    with pytest.raises(CxrflowError, match=r"own/clear/3\.png is in the way"):
        snapshot(workspace)
    (workspace.data / "own/clear/3.png").rename(workspace.root / "kept")
    assert (snapshot(workspace), held(workspace.data / "own")) == (first, OLD)


@pytest.mark.parametrize("kind", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_pull_keeps_the_pin_that_it_was_asked_for(workspace, add, tmp_path, monkeypatch, kind):
    monkeypatch.setenv("CXRFLOW_DATA_REMOTE", str(tmp_path / "remote"))
    there = write(tmp_path / "there", {f"data/own/{name}": content for name, content in NEW.items()})
    cxrflow(there, "data", "push")
    add(OLD)
    wanted = shutil.copyfile(there / "data.dvc", workspace.root / "data.dvc").read_text()
    signal_at(workspace.root, kind, content_hash(NEW["clear/7.png"])[2:], "data", "pull")
    assert (workspace.root / "data.dvc").read_text() == wanted
    cxrflow(workspace.root, "data", "pull")
    assert held(workspace.data / "own") == NEW
