import os

import pytest

from cxrflow.data.sources.phantoms import DEMO_VERSION
from cxrflow.data.storage import history, versions
from cxrflow.data.storage.adding import add_source
from cxrflow.data.storage.versions import snapshot
from cxrflow.errors import CxrflowError
from cxrflow.home import Home
from cxrflow.recipes.loading import load_recipe
from tests.support.commands import committed
from tests.support.images import class_folders, current_files, fold_of, write, xray


@pytest.fixture
def add(workspace, tmp_path):
    def add(files, **options):
        folder = write(tmp_path / f"in{len(list(tmp_path.iterdir()))}", files)
        return add_source(workspace, str(folder), "own", **options)

    return add


def labels(workspace):
    summary = fold_of(workspace).summary()["own"]
    return summary["labels"], summary["left_out"]


def test_append_replace_and_restore(workspace, add):
    first = add(class_folders(range(4)))
    splits = fold_of(workspace).used().set_index("hash")["split"]
    second = add(class_folders(range(2, 6)))
    assert (second.files, labels(workspace)) == (2, ({"clear": 3, "opacity": 3}, {}))
    assert fold_of(workspace).used().set_index("hash")["split"][splits.index].equals(splits)
    assert add(class_folders(range(2, 6))).version == second.version != first.version

    write(workspace.data / "own", {"clear/by-hand.png": xray(99)})
    add(class_folders([10, 11]), replace=True)
    assert len(current_files(workspace)) == 2
    versions.restore(workspace, history.history(workspace)[-2]["version"][:8])
    assert "own/clear/by-hand.png" in current_files(workspace)
    assert versions.restore(workspace, first.version) == first.version
    assert set(current_files(workspace)) == {f"own/{name}" for name in class_folders(range(4))}


def test_a_second_export_with_the_same_names_overwrites_nothing(workspace, add):
    add({"images/1.png": xray(1), "labels.csv": "file,label\n1.png,clear\n"})
    for _ in range(2):
        add({"images/1.png": xray(2), "labels.csv": "file,label\n1.png,opacity\n"})
    add({"images/2.png": xray(3), "labels.csv": "file,label\n2.png,mass\n"})
    assert labels(workspace) == ({"clear": 1, "opacity": 1, "mass": 1}, {})
    with pytest.raises(CxrflowError, match="3 exports that its table could belong to"):
        add({"labels.csv": "file,label\n1.png,mass\n2.png,mass\n"})


def test_an_export_that_has_grown_brings_its_corrections(workspace, add):
    add({"1.png": xray(1), "DICOMDIR": "one", "labels.csv": "file,label\n1.png,clear\n"})
    add(
        {
            "1.png": xray(1),
            "2.png": xray(2),
            "DICOMDIR": "two",
            "labels.csv": "file,label\n1.png,opacity\n2.png,opacity\n",
        }
    )
    assert labels(workspace) == ({"opacity": 2}, {"not an image": 1})


def test_a_table_alone_never_takes_the_labels_of_images_it_does_not_list(workspace, add):
    add({"1.png": xray(1), "2.png": xray(2), "labels.csv": "file,label\n1.png,clear\n2.png,clear\n"})
    with pytest.raises(CxrflowError, match="would leave 1 labelled images without a row"):
        add({"labels.csv": "file,label\n2.png,opacity\n"})
    add({"labels.csv": "file,label\n1.png,clear\n2.png,opacity\n"})
    assert labels(workspace) == ({"clear": 1, "opacity": 1}, {})


def test_a_refused_folder_changes_nothing(workspace, add, tmp_path):
    before = add(class_folders(range(2))).version
    with pytest.raises(CxrflowError, match="no labels found"):
        add({"1.png": xray(5)}, replace=True)
    for origin, name, cause in (
        (tmp_path, "x", "workspace itself"),
        (tmp_path / "no", "x", "not a"),
        (".", "../x", "name"),
    ):
        with pytest.raises(CxrflowError, match=cause):
            add_source(workspace, str(origin), name)
    assert snapshot(workspace) == before


def test_links_are_followed_without_looping_and_the_data_is_kept_out_of_git(workspace, tmp_path):
    folder = write(tmp_path / "My X-rays", class_folders([0]) | {".git/config": "x", "data.dvc": "x"})
    (folder / "clear").symlink_to(write(tmp_path / "elsewhere", {"1.png": xray(1)}))
    (folder / "opacity" / "up").symlink_to(folder)
    assert add_source(workspace, str(folder) + os.sep).name == "My-X-rays"
    assert set(current_files(workspace)) == {"My-X-rays/opacity/0.png", "My-X-rays/clear/1.png"}
    assert "/data" in (workspace.root / ".gitignore").read_text().split()


def test_data_that_is_pinned_and_absent_is_never_dropped(workspace, add):
    (workspace.root / "data.dvc").write_text(f"outs:\n- md5: {'a' * 32}.dir\n  hash: md5\n  path: data\n")
    with pytest.raises(CxrflowError, match="missing or corrupt"):
        add(class_folders(range(2)))


def test_a_pointer_that_git_has_brought_is_not_overwritten(workspace, add):
    ours, theirs = add(class_folders(range(2))).version, f"{'a' * 32}.dir"
    pointer = workspace.root / "data.dvc"
    pointer.write_text(pointer.read_text().replace(ours, theirs))
    with pytest.raises(CxrflowError, match="cxrflow data pull"):
        snapshot(workspace)
    with pytest.raises(CxrflowError, match="missing or corrupt"):
        versions.restore(workspace, theirs)
    assert history.pinned(workspace) == theirs
    assert versions.restore(workspace, ours[:8]) == snapshot(workspace) == ours


def test_the_committed_pointer_pins_the_demo_data(workspace):
    assert snapshot(workspace, [load_recipe("demo")]) == DEMO_VERSION
    assert DEMO_VERSION in committed("data.dvc")


def test_a_second_command_in_one_workspace_is_told_to_wait(workspace):
    with workspace.exclusive(), pytest.raises(CxrflowError, match="another cxrflow command"):
        Home.open().exclusive().__enter__()
