import re

from cxrflow.data.sources.phantoms import DEMO_VERSION
from cxrflow.evaluation.report import Report
from cxrflow.recipes.loading import load_recipe
from cxrflow.registry.connection import connect
from cxrflow.steps.running import STEPS
from tests.support.commands import cxrflow, cxrflow_json


def test_the_demo_shows_a_line_a_step_an_answer_and_what_to_try(demo):
    assert re.findall(r"✓ (\w+)", demo.stderr) == list(STEPS)
    assert "synthetic" in demo.stderr
    assert len(demo.stderr.splitlines()) < 15
    assert '"label": "opacity"' in demo.stdout
    assert "serve demo" in demo.stdout


def test_the_demo_stays_on_loopback_and_its_endpoint_never_imports_tensorflow(demo):
    assert set(demo.watched) == {"tensorflow in step"}


def test_the_demo_passes_the_gate_on_its_merits(demo):
    report = Report.read(demo.workspace.state / "reports/demo/1")
    assert (report.gate.outcome, report.audit.flagged, report.comparison.outcome) == ("passed", False, "none")
    (listed,) = cxrflow_json(demo.home, "models")
    assert (listed["version"], listed["gate"], listed["aliases"]) == (1, "passed", ["champion"])
    assert (listed["status"], listed["data_version"]) == ("served", DEMO_VERSION)


def test_mlflow_has_the_run(demo):
    with connect(demo.workspace) as client:
        (run,) = client.search_runs(["1"])
        epochs = load_recipe("demo").train.epochs
        assert len(client.get_metric_history(run.info.run_id, "val_loss")) == epochs
        files = {file.path for folder in (None, "plots") for file in client.list_artifacts(run.info.run_id, folder)}
    assert (run.info.status, run.data.params["train.epochs"]) == ("FINISHED", str(epochs))
    assert run.data.tags["data_version"] == DEMO_VERSION
    assert re.fullmatch(r"[\d.]+\+[0-9a-f]{12}", run.data.tags["code_version"])
    assert run.data.metrics["test/accuracy"] > 0.85
    assert (run.info.run_name, sorted(run.data.metrics)[:2]) == (
        "demo/1 passed",
        ["Gate passed", "Test balanced accuracy"],
    )
    assert {"accuracy", "train_accuracy"} & run.data.metrics.keys() == {"train_accuracy"}
    assert files >= {"recipe.yaml", "card.html", "model", "plots/roc.png", "plots/confusion.png", "plots/loss.png"}


def test_the_card_says_which_model_it_is_of(demo, predictor):
    card = re.sub("<[^>]*>", "", (demo.workspace.state / "reports/demo/1/card.html").read_text())
    assert re.search(r"demo, version 1 .*Evaluated20\d\d-\d\d-\d\d.*Networkcnn9,", card, re.DOTALL)
    assert "opacity {opacity:.3g}, clear {clear:.3g}.".format(**predictor.bundle.thresholds) in card


def test_a_second_demo_reuses_its_champion(demo):
    again = cxrflow(demo.home, "demo")
    assert "Reusing the champion, demo/1" in again.stderr
    assert "✓" not in again.stderr
    assert '"version": 1' in again.stdout


def test_a_run_with_nothing_changed_trains_nothing_and_says_so(demo):
    done = cxrflow(demo.home, "run", "demo", "--json")
    assert "nothing has changed since demo/1" in done.stderr
    assert re.findall(r"✓ (\w+)", done.stderr) == ["ingest", "validate"]
    assert '"version": null' in done.stdout
