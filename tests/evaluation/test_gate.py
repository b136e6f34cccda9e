"""The probes, the audit and the gate, on made-up answers of a model."""

import numpy as np
import pandas as pd
import pytest

from cxrflow.data.cache.images import Images
from cxrflow.data.cache.store import Store
from cxrflow.evaluation.audit import audit, probe_results
from cxrflow.evaluation.bootstrap import Resamples
from cxrflow.evaluation.gate import External, judge
from cxrflow.evaluation.metrics import Scored, Statistics, measure
from cxrflow.evaluation.probes import run_probes
from tests.support.images import recipe

RECIPE = recipe()
COUNT = 400
CASE = np.arange(COUNT) % 2 == 0
HALF = np.arange(COUNT) % 4 < 2


@pytest.fixture
def trial(tmp_path):
    random = np.random.default_rng(0)
    thumbnails = Store(tmp_path, (64, 64))
    thumbnails.add({str(n): random.integers(256, size=(64, 64)) for n in range(2 * COUNT)})

    images = Images(RECIPE.preprocess, thumbnails, thumbnails)

    def trial(case=CASE, called=CASE, **columns):
        facts = {"source": "a", "site": None, "view": "PA", "age": 50.0} | columns
        train, test = (pd.DataFrame({"hash": map(str, range(at, at + COUNT)), **facts}) for at in (0, COUNT))
        targets, answers = (np.stack([flags, ~flags], 1) for flags in (case, called))
        resamples = Resamples(test["hash"])
        model = Statistics(Scored(targets * 1.0, answers * 1.0, answers, False), resamples)
        rivals = run_probes(train, targets * 1.0, test, targets * 1.0, images, False)
        probes = {name: Statistics(scored, resamples) for name, scored in rivals.items()}
        probes["blanked"] = probes["border"]
        metrics = measure(model, RECIPE.classes)
        return (
            metrics,
            audit(model, probes, RECIPE),
            External(metrics=metrics, probes=probe_results(model, probes, RECIPE)),
        )

    return trial


def verdict(outcome, **external):
    return judge(RECIPE, *outcome[:2], {name: source[2] for name, source in external.items()})


def test_a_source_for_each_class_is_confounded_and_a_mixed_control_set_passes(trial):
    for column in "source", "site":
        apart = trial(**{column: np.where(CASE, "a", "b")})
        assert apart[1].given_away == ["opacity", "clear"]
        assert "Add cases and controls from the same hospitals" in apart[1].findings[0]
        assert verdict(apart).reason.startswith("confounded")
    mixed = trial(source=np.where(CASE | HALF, "a", "b"))
    assert (mixed[1].flagged, verdict(mixed).outcome) == (False, "passed")


def test_controls_aged_3_and_cases_aged_60(trial):
    apart = trial(age=np.where(CASE, 60.0, 3.0))
    assert "age predict the label without any pixels" in apart[1].findings[0]
    assert "not clearly better than the metadata probe" in verdict(apart).reason
    assert verdict(trial(age=np.where(CASE | HALF, 60.0, 3.0))).outcome == "passed"


def test_a_constant_model_on_95_to_5_data_fails(trial):
    nothing = np.zeros(COUNT, bool)
    outcome = trial(case=np.arange(COUNT) % 20 == 0, called=nothing)
    assert outcome[0].overall["accuracy"].value == 0.95
    assert "sensitivity for opacity 0.000 is below" in verdict(outcome).reason
    lenient = recipe(gate={"floors": {"accuracy": 0.9}, "primary": "accuracy"})
    assert judge(lenient, *outcome[:2], {}).outcome == "failed"


def test_confounded_data_passes_only_on_an_external_source_with_cases_and_controls(trial):
    confounded, nobody = trial(source=np.where(CASE, "a", "b")), np.zeros(COUNT, bool)
    assert verdict(confounded, far=trial()).outcome == "passed"
    assert verdict(confounded, far=trial(case=nobody, called=nobody)).outcome == "failed"
    assert verdict(confounded, far=trial(view=np.where(CASE, "AP", "PA"))).outcome == "failed"


def test_floors_hold_on_every_external_source_for_the_classes_it_records(trial):
    nobody = np.zeros(COUNT, bool)
    assert verdict(trial(), far=trial(case=nobody, called=nobody)).outcome == "passed"
    alarms = verdict(trial(), far=trial(case=nobody, called=CASE))
    assert alarms.reason == (
        "far: specificity for opacity 0.500 is below the floor of 0.7; "
        "far: not judged, for too few patients: balanced accuracy, sensitivity for opacity"
    )


def findings(*columns):
    """The verdict on a perfect multi-label model, against probes that know nothing."""
    targets, resamples = np.column_stack(columns).astype(float), Resamples(np.arange(COUNT))
    asked = recipe(classes=list("abc")[: len(columns)], multi_label=True, gate={"primary": "roc_auc"})
    model = Statistics(Scored(targets, np.nan_to_num(targets), targets == 1, True), resamples)
    chance = Statistics(Scored(targets, np.zeros(targets.shape), np.zeros(targets.shape, bool), True), resamples)
    probes = dict.fromkeys(["blanked", "border", "thumbnail", "metadata", "source"], chance)
    return judge(asked, measure(model, asked.classes), audit(model, probes, asked), {})


def test_a_rare_finding_goes_unjudged_and_the_verdict_says_so():
    found = findings(CASE, HALF, np.arange(COUNT) < 3)
    assert found.outcome == "passed"
    assert found.reason.endswith("test: 2 of 3 findings were judged (too few patients for c)")


def test_a_floor_that_cannot_be_measured_on_test_data_fails():
    found = findings(CASE, np.where(HALF, 1, np.nan))
    assert found.outcome == "failed"
    assert "the floor on specificity for b cannot be measured" in found.reason


def test_a_floor_that_cannot_be_measured_on_an_external_source_is_named(trial):
    nobody = np.zeros(COUNT, bool)
    found = verdict(trial(), far=trial(case=nobody, called=nobody))
    assert found.reason.endswith("far: not judged, for too few patients: balanced accuracy, sensitivity for opacity")


def test_a_class_too_small_to_judge_cannot_pass(trial):
    few = np.arange(COUNT) < 9
    assert "under 10 patient groups of opacity" in verdict(trial(case=few, called=few)).reason
