"""From a bundle and the held-out rows of a fold to a report: the metrics, the audit and the gate's verdict."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

import pandas as pd

from cxrflow.data.cache.images import Images
from cxrflow.data.manifest import EXTERNAL, Fold
from cxrflow.evaluation.audit import audit, probe_results, strongest
from cxrflow.evaluation.gate import External, judge
from cxrflow.evaluation.guard_trials import try_frontal, try_negatives
from cxrflow.evaluation.metrics import Figures, Metrics, Scored, Statistics, measure
from cxrflow.evaluation.operating_points import operating_points
from cxrflow.evaluation.probes import BLANKED, probes_within, run_probes, without_lungs
from cxrflow.evaluation.report import Report
from cxrflow.evaluation.scoring import Answers, answer, score
from cxrflow.evaluation.slices import measure_slices
from cxrflow.inference.predictor import Predictor
from cxrflow.recipes.schema import Recipe


@dataclass(frozen=True)
class Evaluation:
    report: Report
    answers: Answers  # On the test data and the external sources.

    @property
    def test(self) -> Answers:
        return self.answers.among(self.answers.rows["split"].eq("test") & ~self.answers.rows["stand_in"])


def evaluate_bundle(predictor: Predictor, fold: Fold, recipe: Recipe, images: Images, cache: Path) -> Evaluation:
    """Stand-ins are scored apart, and are in no metric, probe or floor."""
    every = answer(predictor, fold, fold.used("test", EXTERNAL), images, cache)
    answers, lenders = every.among(~every.rows["stand_in"]), every.rows.loc[every.rows["stand_in"], "source"]
    rivals = rivals_of(predictor, fold, answers, images, cache)
    outside = {
        name: answers.rows["source"] == name for name, source in sorted(fold.header.sources.items()) if source.external
    }
    is_test = answers.rows["split"] == "test"

    def statistics(which: pd.Series) -> tuple[Statistics, dict[str, Statistics]]:
        ours = answers.among(which).statistics()
        return ours, {name: Statistics(rival[which.to_numpy(bool)], ours.resamples) for name, rival in rivals.items()}

    test, probes = statistics(is_test)
    metrics, audited = measure(test, recipe.classes), audit(test, probes, recipe)
    external = {
        name: _external(recipe, answers.among(rows), *statistics(rows), images) for name, rows in outside.items()
    }
    fallback = _fallback(predictor, fold, answers, {"test": is_test, **outside}, images, cache)

    frontal, wrong = fold.used("validation", "test", EXTERNAL), fold.wrong_kind()
    trials = list(try_frontal(predictor.guard, frontal, images.thumbnails))
    if recipe.guard.steps:
        trials += try_negatives(predictor.guard, frontal, wrong[wrong["held_out"]], images.thumbnails)
    calibration = predictor.bundle.calibration
    report = Report(
        gate=judge(recipe, metrics, audited, external, fallback, trials),
        precision=predictor.precision,
        fallback=fallback.get("test"),
        audit=audited,
        test=metrics,
        slices=measure_slices(answers.rows[is_test], test.scored),
        external=external,
        uncertain_share=calibration.uncertain(test.scored.probabilities).sum() / (metrics.images or 1),
        guard=trials,
        primary=recipe.gate.primary,
        multi_label=recipe.multi_label,
        refused=len(every.refused),
        stand_ins={name: _figures(every.among(every.rows["source"] == name), recipe) for name in sorted(set(lenders))},
        views=_by_view(answers.among(is_test), recipe),
        operating_points=operating_points(test, recipe.classes, calibration),
        never_called=list(compress(predictor.bundle.classes, ~calibration.callable)),
    )
    return Evaluation(report, every)


def rivals_of(predictor: Predictor, fold: Fold, answers: Answers, images: Images, cache: Path) -> dict[str, Scored]:
    """What the probes, and the model with the lungs blanked out, say of the same images."""
    rows, blanked = answers.rows, without_lungs(images.prepared, images.steps)
    train = fold.used("train").query("not stand_in")  # Also those that the model was not fitted on.
    return {
        "blanked": score(predictor, fold, rows, blanked, cache, "scoring without the lungs", BLANKED),
        **run_probes(train, fold.targets(train), rows, answers.scored.targets, images, fold.header.multi_label),
    }


def _external(
    recipe: Recipe, answers: Answers, model: Statistics, rivals: dict[str, Statistics], images: Images
) -> External:
    probes = probe_results(model, rivals, recipe)
    if model.judged.any():
        within = probes_within(answers.rows, model.scored.targets, images, recipe.multi_label)
        local = {name: Statistics(scored, model.resamples) for name, scored in within.items()}
        probes = strongest(probes, probe_results(model, local, recipe))
    return External(metrics=measure(model, recipe.classes), probes=probes, views=_by_view(answers, recipe))


def _by_view(answers: Answers, recipe: Recipe) -> dict[str, Metrics]:
    """Sicker patients lie in bed and are taken AP, so the view alone separates classes. Within one, it cannot."""
    views = answers.rows["view"]
    return {
        view: measure(answers.among(views == view).statistics(), recipe.classes) for view in sorted(set(views.dropna()))
    }


def _figures(answers: Answers, recipe: Recipe) -> Figures:
    return Figures(metrics=measure(answers.statistics(), recipe.classes), views=_by_view(answers, recipe))


def _fallback(
    predictor: Predictor, fold: Fold, served: Answers, parts: Mapping[str, pd.Series], images: Images, cache: Path
) -> dict[str, Metrics]:
    if predictor.precision == "float32":
        return {}
    predictor = Predictor(predictor.folder, exact=True)
    exact = replace(
        served, scored=score(predictor, fold, served.rows, images.prepared.one, cache, "scoring in float32")
    )
    return {name: measure(exact.among(rows).statistics(), fold.header.classes) for name, rows in parts.items()}
