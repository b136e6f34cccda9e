"""Evaluate: judge the bundle, compare it with what is being served, and write its model card."""

import shutil
from pathlib import Path

from cxrflow.data.cache.images import Images
from cxrflow.data.checks.report import OF_RUN, write_left_out, write_run_report
from cxrflow.data.manifest import Fold
from cxrflow.errors import CxrflowError
from cxrflow.evaluation import card
from cxrflow.evaluation.champion import compare_with
from cxrflow.evaluation.comparison import Comparison
from cxrflow.evaluation.judging import evaluate_bundle
from cxrflow.evaluation.plots import draw_plots
from cxrflow.evaluation.report import FILE
from cxrflow.evaluation.scoring import Answers, predictions_table
from cxrflow.home import Home
from cxrflow.inference.predictor import Predictor
from cxrflow.recipes.schema import Recipe
from cxrflow.registry.bundles import load_bundle
from cxrflow.registry.promotion import served_version
from cxrflow.registry.runs import Run
from cxrflow.steps.preprocess import loader_for
from cxrflow.steps.train import Trained
from cxrflow.steps.validate import Checked
from cxrflow.tables import write_frame
from cxrflow.training.bundle import BUNDLE, PLOTS


def evaluate(home: Home, recipe: Recipe, out: Path, checked: Path, pixels: Path, model: Path) -> str:
    trained, fold, images = Trained.read(model), Fold.read(checked), Images.read(pixels, recipe.preprocess)
    with Run(home, trained.run_id).failing_on_error() as run:
        predictor = Predictor(model / BUNDLE)
        found = evaluate_bundle(predictor, fold, recipe, images, home.cache)
        test = found.test
        report = found.report.model_copy(update={"comparison": _against_served(home, recipe, fold, test)})
        report.write(out)
        write_frame(out / "predictions.csv", predictions_table(found.answers, predictor))
        write_left_out(out, fold, found.answers.refused["file"])

        draw_plots(out / PLOTS, report, test.scored, trained.history)
        for plot in (model / PLOTS / ("int8" if predictor.precision == "int8" else "float32")).glob("*.png"):
            shutil.copy(plot, out / PLOTS)
        mistakes = card.confident_mistakes(
            recipe, test.scored, lambda at: images.prepared.one(test.rows["hash"].iloc[at])
        )
        validation, thresholds = Checked.read(checked).validation, predictor.bundle.thresholds
        write_run_report(out, fold, validation, recipe, images)
        card.write_card(
            out, recipe, report, fold, validation.notes, trained.lineage, trained.real_negatives, mistakes, thresholds
        )
        run.log_metrics(report.flat())
        run.log_files(out / FILE, out / card.FILE, out / OF_RUN, out / PLOTS)
    audit = report.audit
    shortcut = "confounded" if audit.given_away else "possible shortcut" if audit.flagged else "no shortcut found"
    return f"{report.test.images:,} test images: {report.headline()}; {shortcut}; gate {report.gate.outcome}"


def _against_served(home: Home, recipe: Recipe, fold: Fold, ours: Answers) -> Comparison:
    if (champion := served_version(home, recipe.model)) is None:
        return Comparison(outcome="none", reason="there is no champion that endpoints serve")
    changes_classes = champion.classes != set(recipe.classes)
    if changes_classes:
        comparison = Comparison(outcome="none", reason=f"the champion, {champion}, has another set of classes")
    elif champion.gate != "passed":
        comparison = Comparison(outcome="none", reason=f"the champion, {champion}, failed the gate, so it is no bar")
    else:
        try:
            theirs = load_bundle(home, champion)
        except CxrflowError as error:
            comparison = Comparison(outcome="undecided", reason=f"the champion cannot be scored: {error}")
        else:
            comparison = compare_with(theirs, ours, fold, recipe.gate, loader_for(home, fold), home.hash_key())
        comparison = comparison.model_copy(update={"reason": f"{comparison.reason}; the champion was {champion}"})
    return comparison.model_copy(update={"champion": champion.number, "changes_classes": changes_classes})
