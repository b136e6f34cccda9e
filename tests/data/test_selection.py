import numpy as np
import pyarrow.parquet as pq
import pytest
from PIL import Image, ImageOps

from cxrflow.data.manifest import FORMAT, Fold
from cxrflow.errors import CxrflowError
from cxrflow.imaging.phantom import phantom
from tests.support.images import as_a_run_does, class_folders, dicom, encoded, fold_of, jpeg_copy, recipe, write, xray


def table(*rows):
    return "\n".join(["file,label,patient", *rows])


def test_a_patient_and_a_resized_copy_under_a_new_id_share_a_split(workspace):
    visits = {f"own/{visit}.png": xray(1, visit) for visit in range(4)}
    write(workspace.data, visits | {"own/l.csv": table(*(f"{visit}.png,clear,a" for visit in range(4)))})
    copy = {"c.jpg": jpeg_copy(1, 2), "d.png": xray(2), "e.png": xray(3)}
    write(workspace.data / "other", copy | {"l.csv": table("c.jpg,clear,b", "d.png,clear,b", "e.png,clear,c")})
    rows = fold_of(workspace, recipe(["own", "other"])).rows.set_index("file")
    joined = rows.drop("other/e.png")
    assert joined["group"].nunique() == joined["split"].nunique() == 1
    assert list(joined["left_out"].dropna()) == ["duplicate"]
    assert rows["group"].nunique() == 2


def test_a_repeated_row_counts_once_and_a_conflict_is_left_out(workspace):
    rows = table("1.png,clear,a", "1.png,clear,a", "2.png,clear,b", "2.png,opacity,b", "3.png,clear,c", "4.jpg,mass,d")
    write(workspace.data / "own", {f"{n}.png": xray(n) for n in (1, 2, 3)} | {"4.jpg": jpeg_copy(3), "l.csv": rows})
    summary = fold_of(workspace, recipe()).summary()["own"]
    assert (summary["labels"], summary["left_out"]) == (
        {"clear": 1},
        {"conflicting labels": 3, "label not in the recipe": 1},
    )


def test_what_duplicates_or_shares_a_patient_with_training_data_is_not_external(workspace):
    write(workspace.data / "own", {"1.png": xray(1), "l.csv": table("1.png,clear,a")})
    far = {"1.jpg": jpeg_copy(1), "2.png": xray(2), "3.png": xray(3)}
    write(workspace.data / "far", far | {"l.csv": table("1.jpg,clear,x", "2.png,clear,a", "3.png,clear,y")})

    def fates(**options):
        rows = fold_of(workspace, recipe(["own", {"name": "far", "external": True, **options}])).rows
        return list(rows["left_out"].fillna(rows["split"])[rows["source"] == "far"])

    assert fates() == ["duplicate", "overlaps training data", "external"]
    assert fates(patient_ids="far") == ["duplicate", "external", "external"]


def test_labels_are_mapped_and_a_finding_that_a_source_does_not_record_is_unknown(workspace):
    write(workspace.data / "own", {"1.png": xray(1), "2.png": xray(2), "l.csv": table("1,mass|nodule,a", "2,edema,b")})
    write(workspace.data / "other", {"tumour/3.png": xray(3), "normal/4.png": xray(4)})
    settings = {"sources": ["own", "other"], "labels": {"tumour": "mass"}}
    manifest = fold_of(workspace, recipe(classes=["mass", "edema"], multi_label=True, **settings))
    np.testing.assert_array_equal(manifest.targets(manifest.rows), [[0, 0], [1, np.nan], [1, 0], [0, 1]])
    single = fold_of(workspace, recipe(classes=["mass", "nodule"], **settings)).rows
    assert list(single["left_out"].dropna()) == [
        "label not in the recipe",
        "several classes",
        "label not in the recipe",
    ]


def test_a_source_of_normals_alone_gives_a_negative_for_every_finding(workspace):
    write(workspace.data / "own", {"mass/1.png": xray(1), "edema/2.png": xray(2)})
    write(workspace.data / "well", {"No Finding/3.png": xray(3)})
    manifest = fold_of(workspace, recipe(["own", "well"], ["mass", "edema"], multi_label=True))
    np.testing.assert_array_equal(manifest.targets(manifest.rows), [[0, 1], [1, 0], [0, 0]])


def test_other_sources_lend_their_laterals_and_cannot_stop_a_run(workspace):
    write(workspace.data / "own", class_folders(range(2)))
    write(workspace.data / "broken", {"1.png": xray(7)})
    write(workspace.data / "other", {"a/1.dcm": dicom(phantom(8), ViewPosition="LL"), "b/2.png": xray(9)})
    manifest = fold_of(workspace, recipe())
    assert list(manifest.summary()) == ["own"]
    assert list(manifest.rows["left_out"].dropna()) == ["not a frontal view"]


def test_a_missing_source_is_named_with_the_fix(workspace):
    write(workspace.data / "other", class_folders(range(2)))
    with pytest.raises(CxrflowError, match=r"needs the source own \(the workspace has other\)"):
        fold_of(workspace, recipe())


def test_a_manifest_from_a_newer_release_is_refused(workspace, tmp_path):
    write(workspace.data / "own", class_folders(range(2)))
    manifest = fold_of(workspace)
    manifest.write(tmp_path)
    table = pq.read_table(tmp_path / "manifest.parquet")
    newer = manifest.header.model_copy(update={"format": FORMAT + 1}).model_dump_json()
    pq.write_table(table.replace_schema_metadata({"cxrflow": newer}), tmp_path / "manifest.parquet")
    with pytest.raises(CxrflowError, match="upgrade cxrflow"):
        Fold.read(tmp_path)


ALTERED = {
    "padded": lambda image: ImageOps.pad(image, (image.width * 5 // 4, image.height), color=255),
    "framed": lambda image: ImageOps.expand(image, 12),
    "inverted": ImageOps.invert,
    "mirrored": ImageOps.mirror,
    "turned": lambda image: image.rotate(-7, Image.Resampling.BICUBIC),
}


@pytest.mark.parametrize("first", ["original", "copy"])
def test_an_altered_copy_is_found_whichever_comes_first(workspace, first):
    files = {"original": class_folders(range(30)), "copy": {}}
    for n, (name, alter) in zip(range(1, 30, 2), ALTERED.items(), strict=False):
        files["copy"][f"clear/{name}.jpg"] = encoded(alter(Image.fromarray(phantom(n))), "JPEG", quality=90)
    write(workspace.data / "own", files.pop(first))
    as_a_run_does(workspace)
    write(workspace.data / "own", *files.values())
    fold = fold_of(workspace)
    assert fold.rows["group"].nunique() == len(fold.used()) == 30
    assert "own/clear/inverted.jpg" not in set(fold.used()["file"])
