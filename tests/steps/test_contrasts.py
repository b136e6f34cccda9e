"""Learning only from what one source has side by side, and from labels that stand in for a class."""

import csv

import numpy as np
import pandas as pd
import pytest

from cxrflow.data.contrasts import advice, can_teach, contrast_weights
from cxrflow.evaluation.report import Report
from cxrflow.imaging.phantom import phantom
from cxrflow.recipes.loading import load_recipe
from cxrflow.registry.versions import all_versions
from cxrflow.training.examples import examples_of
from tests.support.images import class_folders, encoded, fold_of, recipe, write, xray
from tests.support.models import QUICK, run_steps

LENDER = {"name": "lender", "stand_ins": {"haze": "opacity"}}
WITHIN = {"balance": "within_source"}


def marked(patient, opacity):
    """As one hospital marks all its films."""
    pixels = phantom(patient, opacity=opacity)
    pixels[3:15, 3:50] = 255
    return encoded(pixels)


@pytest.mark.parametrize("multi_label", [False, True])
def test_within_a_stratum_the_classes_weigh_alike_and_one_without_a_contrast_weighs_nothing(multi_label):
    counts = {"AP": (90, 15), "PA": (20, 200), "cases alone": (300, 0), "three controls": (50, 3)}
    strata = pd.Series([name for name, sides in counts.items() for _ in range(sum(sides))])
    case = np.concatenate([np.arange(sum(sides)) < sides[0] for sides in counts.values()])
    weights = contrast_weights(np.column_stack([case, ~case]).astype("f4"), strata, multi_label).sum(axis=1)
    totals = pd.Series(weights).groupby([strata, case]).sum()
    for view in "AP", "PA":
        assert totals[view, True] == pytest.approx(totals[view, False], rel=1e-4)
        assert totals[view, True] > 0
    assert totals["cases alone"].sum() == totals["three controls"].sum() == 0


def test_a_stand_in_is_for_its_own_source_alone(workspace):
    write(workspace.data / "rsna", class_folders(range(4), ("Lung Opacity", "normal")))
    write(workspace.data / "ward", class_folders(range(4, 8), ("Lung Opacity", "normal")) | {"covid/9.png": xray(9)})
    found = fold_of(workspace, load_recipe("covid", ["rsna", "ward"])).summary()
    assert (found["rsna"]["labels"], found["rsna"]["stand_ins"]) == ({"normal": 2}, {"covid-19": 2})
    assert (found["ward"]["labels"], found["ward"]["stand_ins"]) == ({"normal": 2, "covid-19": 1}, {})
    assert found["ward"]["left_out"] == {"label not in the recipe": 2}


def test_without_any_contrast_a_recipe_fits_on_what_it_has_and_says_what_would_help(workspace):
    write(workspace.data / "cases", {f"opacity/{n}.png": xray(n, opacity=True) for n in range(40)})
    write(workspace.data / "controls", {f"clear/{n}.png": xray(n) for n in range(40, 80)})
    asked = recipe([LENDER | {"optional": True}, "cases", "controls"], train=WITHIN)
    fold = fold_of(workspace, asked)
    assert examples_of(fold, asked, None)[0].hashes == list(fold.used("train")["hash"])
    assert list(advice(fold, asked))[1:] == [
        "cases, controls: fitted on without a contrast, so the model may learn to recognise the source",
        "what would help most for opacity: controls from the hospitals behind cases, or a source that has both",
    ]


def test_of_several_kinds_of_case_all_together_weigh_what_their_own_sources_normals_do(workspace):
    write(workspace.data / "adults", class_folders(range(80), ("covid", "normal")))
    kinds = ("bacterial", "viral", "normal")
    write(workspace.data / "children", {f"{kinds[n % 3]}/{n}.png": xray(n) for n in range(80, 200)})
    asked = recipe(["adults", "children"], classes=["covid", *kinds], train=WITHIN)
    fold = fold_of(workspace, asked)
    train, validation = examples_of(fold, asked, None)
    rows = fold.used().set_index("hash").loc[train.hashes]
    totals = pd.Series(train.case_weights).groupby([rows["source"].to_numpy(), train.targets[:, -1]]).sum()
    for source in "adults", "children":
        assert totals[source, 0] == pytest.approx(totals[source, 1], rel=1e-4)
    normal = validation.targets[:, -1] == 1
    assert validation.case_weights[normal].sum() == pytest.approx(validation.case_weights[~normal].sum(), rel=1e-4)


def test_a_lent_contrast_teaches_the_disease_and_not_the_source_and_is_no_evidence(tracked, tmp_path):
    write(tracked.data / "lender", class_folders(range(500), ("haze", "clear")))
    write(tracked.data / "cases", {f"opacity/{n}.png": marked(n, True) for n in range(500, 600)})
    write(tracked.data / "far", {f"clear/{n}.png": marked(n, False) for n in range(600, 640)})
    settings = QUICK | {"train": {"epochs": 14, "batch_size": 16, "augment": {"flip": True}, **WITHIN}}
    asked = recipe([LENDER, "cases", {"name": "far", "external": True}], **settings)
    run_steps(tracked, asked, tmp_path)
    fold, report = fold_of(tracked, asked), Report.read(tmp_path / "evaluate")
    assert can_teach(fold) == {"lender": True, "cases": False, "far": False}
    fitted, validation = (fold.used()[fold.used()["hash"].isin(part.hashes)] for part in examples_of(fold, asked, None))
    assert set(fitted["source"]) == {"lender"}
    assert not validation["stand_in"].any()
    assert not validation["group"].isin([*fitted["group"], *fold.used("test")["group"]]).any()

    assert report.external["far"].metrics.classes["opacity"].metrics["specificity"].value > 0.8
    tested = fold.used("test")
    assert report.test.classes["opacity"].images == tested["source"].eq("cases").sum()
    assert report.stand_ins["lender"].metrics.classes["opacity"].images == tested["stand_in"].sum() > 30
    # The real cases still have a source of their own, and no lent contrast makes up for that.
    assert report.gate.reason.startswith("confounded")
    notice = "It learned opacity from other labels, which stood in for it in lender."
    assert notice in all_versions(tracked)[0].tags["about"]
    assert notice in (tmp_path / "evaluate/card.html").read_text()
    rows = csv.DictReader((tmp_path / "evaluate/predictions.csv").read_text().splitlines())
    assert sum(row["stand_in"] == "True" for row in rows) == tested["stand_in"].sum()
