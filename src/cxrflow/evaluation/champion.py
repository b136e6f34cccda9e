"""Scoring the champion afresh, with its own preprocessing, on the test groups that it did not learn from."""

from cxrflow.data.cache.images import Loader
from cxrflow.data.manifest import Fold
from cxrflow.evaluation.bootstrap import Resamples
from cxrflow.evaluation.comparison import MIN_SHARED_GROUPS, Comparison, compare, too_few
from cxrflow.evaluation.scoring import Answers, answer, learned_groups
from cxrflow.evaluation.slices import slice_members
from cxrflow.inference.predictor import Predictor
from cxrflow.recipes.schema import Gate


def compare_with(champion: Predictor, ours: Answers, fold: Fold, gate: Gate, loader: Loader, key: bytes) -> Comparison:
    if (learned := learned_groups(champion, fold, key)) is None:
        reason = (
            "the champion was trained under another hash key, so the patients it learned from are unknown; "
            "give every workspace the same CXRFLOW_HASH_KEY"
        )
        return Comparison(outcome="undecided", reason=reason)
    rows = ours.rows[~ours.rows["group"].isin(learned)]
    if rows["group"].nunique() < MIN_SHARED_GROUPS:
        return too_few(rows["group"].nunique())
    images = loader.of_rows(rows, champion.bundle.preprocess)
    theirs = answer(champion, fold, rows, images, loader.cache, "scoring the champion")
    shared = ours.scored[ours.rows.index.isin(theirs.rows.index)]
    resamples = Resamples(theirs.rows["group"])
    return compare(shared, theirs.scored, resamples, fold.header.classes, slice_members(theirs.rows), gate)
