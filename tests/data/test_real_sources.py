"""The public sets together. The expected counts are those that come with the data."""

from collections import Counter

import numpy as np
import pytest

from benchmarks.copies import INDEPENDENT, SOURCES, share_found
from cxrflow.data.cache.pixels import thumbnail_store
from cxrflow.data.checks.expectations import check_fold
from cxrflow.data.sources.files import by_source
from cxrflow.data.sources.inventory import take_inventory
from cxrflow.data.storage.adding import add_source
from cxrflow.home import Home
from cxrflow.imaging.folders import image_files
from cxrflow.inference.guard import Guard
from tests.support.images import current_files, fold_of, recipe


@pytest.fixture(scope="module")
def everything(shared_data, tmp_path_factory):
    workspace = Home.open(tmp_path_factory.mktemp("real"))
    for name in SOURCES:
        add_source(workspace, str(shared_data / name))
    return workspace, fold_of(workspace)


def test_counts(everything):
    _, manifest = everything
    rows = manifest.rows[manifest.rows["left_out"].ne("file missing")]
    files = {"actualmed": 54, "cohen": 464, "kermany": 1350, "nih": 1327, "radiography": 2000, "shenzhen": 400}
    assert rows["source"].value_counts().to_dict() == files

    def findings(source, among=rows):
        return Counter(name for names in among.loc[among["source"] == source, "findings"] for name in names)

    assert findings("actualmed") == {"covid-19": 26, "normal": 18}
    assert findings("kermany") == {"normal": 450, "bacterial": 450, "viral": 450}
    assert findings("radiography") == {"covid-19": 700, "normal": 700, "viral": 300, "lung-opacity": 300}
    assert findings("shenzhen") == {"normal": 300, "tuberculosis": 100}
    assert findings("nih").items() >= {"normal": 495, "pneumonia": 432, "hernia": 20}.items()
    assert findings("cohen", rows[rows["left_out"].isna() | rows["left_out"].eq("duplicate")])["covid-19"] == 302
    assert manifest.summary()["cohen"]["left_out"]["file missing"] == 294
    patients = rows.groupby("source")["patient"].nunique()
    assert (patients["cohen"], patients["nih"], patients["actualmed"]) == (262, 1048, 49)


def test_rsna_and_a_second_part_of_nih_are_read_as_they_are(workspace, shared_data):
    for folder, name in ("rsna", "rsna"), ("nih", "nih"), ("nih-more", "nih"):
        add_source(workspace, str(shared_data / folder), name)
    rsna, nih = (
        take_inventory(source, workspace.cache, b"key").rows.query("left_out.isna()")
        for source in map(by_source(workspace.data, current_files(workspace)).get, ("rsna", "nih"))
    )
    assert Counter(rsna["findings"]) == {("lung-opacity",): 292, ("normal",): 387, ("other-abnormality",): 665}
    assert (len(nih), nih["patient"].nunique()) == (1327 + 1463, 1048 + 852 - 62)


def test_no_group_crosses_a_split_and_independent_sources_stay_apart(everything):
    _, manifest = everything
    assert check_fold(manifest, None).problems == []
    for tie in "group", "patient":
        assert manifest.used().groupby(tie)["split"].nunique().max() == 1
    rows = manifest.rows[manifest.rows["source"].isin(INDEPENDENT)]
    assert rows.groupby("group")["source"].nunique().max() == 1
    group = rows.dropna(subset="group").groupby("patient")["group"].first()
    for first, second in (97, 178), (137, 202), (78, 201), (30, 31):
        assert group[f"cohen/{first}"] == group[f"cohen/{second}"]


@pytest.mark.servers
def test_a_guard_that_has_seen_only_adults_lets_children_through(everything, tmp_path):
    from cxrflow.training.export import export
    from cxrflow.training.guard_network import fit_guard

    workspace, manifest = everything
    used, wrong, thumbnails = manifest.used(), manifest.wrong_kind(), thumbnail_store(workspace.cache)
    adults = thumbnails.read(used.loc[used["source"].isin(["cohen", "nih", "shenzhen"]), "hash"])
    export(fit_guard(adults, thumbnails.read(wrong["hash"]), recipe().guard.steps, 0), tmp_path / "guard.xml")
    guard, children = Guard(tmp_path / "guard.xml"), thumbnails.read(used.loc[used["source"] == "kermany", "hash"])
    assert np.mean([guard.accepts(image) for image in children]) >= 0.95
    assert np.mean([guard.accepts(255 - image) for image in children]) <= 0.02


def test_planted_copies_are_found(everything, tmp_path):
    workspace, _ = everything
    (tmp_path / "cache").symlink_to(workspace.cache)
    assert share_found(image_files([workspace.data]), tmp_path, crop=0.06, count=300, seed=1) >= 0.95
