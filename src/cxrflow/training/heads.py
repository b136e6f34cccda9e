"""scikit-learn heads on a network's features, handed over as plain arrays."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.utils import gen_batches

from cxrflow.imaging.parallel import CORES
from cxrflow.inference.calibration import Floats
from cxrflow.inference.heads import Head, Layers, Trees
from cxrflow.recipes import schema
from cxrflow.recipes.labels import NORMAL

STRENGTHS = (0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3)  # scikit-learn's C.
NEVER = -10.0  # The logit of a class that has no training image.


@dataclass(frozen=True)
class Table:
    features: Floats
    targets: Floats
    weights: Floats  # Of each target.
    case_weights: Floats | None = None

    def task(self, finding: int | None) -> tuple[Floats, np.ndarray, Floats]:
        """Features, truth and weights: for one finding, or for exclusive classes."""
        truth = self.targets.argmax(axis=1) if finding is None else self.targets[:, finding]
        weights = self.weights.sum(axis=1) if finding is None else self.weights[:, finding]
        known = slice(None) if weights.all() else weights > 0  # A slice copies nothing.
        weights = weights[known].astype(float)
        return self.features[known], truth[known].astype(int), weights * len(weights) / (weights.sum() or 1)


def fit_head(recipe: schema.Recipe, train: Table, validation: Table, plots: Path) -> Head:
    """Nothing here sees test data. With `head.features`, the SHAP plots go to `plots`."""
    settings, seed, width = recipe.head or schema.Head(), recipe.train.seed, train.features.shape[1]
    kept = np.arange(width)
    if settings.features:
        from cxrflow.training.ranking import rank_features

        forest = fit_estimator("forest", train, seed)
        kept = rank_features(forest, validation.features, recipe.classes, plots)[: settings.features]
        train, validation = (replace(table, features=table.features[:, kept]) for table in (train, validation))
    if settings.kind not in ("logistic", "mlp"):
        return as_trees(fit_estimator(settings.kind, train, seed), kept, len(recipe.classes))

    scaler = StandardScaler()
    for rows in gen_batches(len(train.features), 4096):  # At once, it would hold them all again in float64.
        scaler.partial_fit(train.features[rows])
    train, validation = (replace(table, features=scaler.transform(table.features)) for table in (train, validation))
    if settings.kind == "mlp":
        first, *later = as_layers(fit_estimator("mlp", train, seed), len(recipe.classes))
    elif train.case_weights is not None:
        first, *later = _case_then_kind(train, validation, recipe.classes.index(NORMAL))
    else:
        first, later = _logistic(train, validation, recipe.multi_label), []
    # The scaling and the choice of features become part of the first layer.
    whole = np.zeros((width + 1, first.shape[1]))
    whole[kept] = first[:-1] / scaler.scale_[:, None]
    whole[-1] = first[-1] - scaler.mean_ @ whole[kept]
    return Layers((whole, *later))


def refit_output(output: Layers, exact: Floats, rounded: Floats) -> Layers:
    """A network's output layer, corrected to give from `rounded` features the logits that it gave from `exact` ones."""
    (layer,) = output.weights
    correction = RidgeCV(np.logspace(-2, 6, 9)).fit(rounded.astype(float), (exact - rounded) @ layer[:-1])
    return Layers((layer + np.vstack([np.atleast_2d(correction.coef_).T, correction.intercept_]),))


def fit_estimator(kind: str, train: Table, seed: int) -> Any:
    estimators = {
        "mlp": MLPClassifier((100,), alpha=0.01, max_iter=200),
        "boosting": GradientBoostingClassifier(max_features="sqrt", init="zero"),
        "bagging": RandomForestClassifier(max_features=None, n_jobs=CORES),  # Each split may use every feature.
        "forest": RandomForestClassifier(n_jobs=CORES),
    }
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return estimators[kind].set_params(random_state=seed).fit(*train.task(None))


def as_layers(mlp: Any, classes: int) -> list[Floats]:
    *hidden, last = (np.vstack(layer) for layer in zip(mlp.coefs_, mlp.intercepts_, strict=True))
    return [*hidden, _for_every_class(last, mlp.classes_, classes)]


def as_trees(ensemble: Any, kept: np.ndarray, classes: int) -> Trees:
    votes = isinstance(ensemble, RandomForestClassifier)
    members = np.array(ensemble.estimators_, object).reshape(len(ensemble.estimators_), -1)
    trees = [member.tree_ for member in members.flat]
    roots = np.cumsum([0, *(tree.node_count for tree in trees)])
    value, children = np.zeros((roots[-1], classes)), []
    for at, (root, tree) in enumerate(zip(roots, trees, strict=False)):
        nodes = root + np.arange(tree.node_count)[:, None]
        below = np.column_stack([tree.children_left, tree.children_right])
        children.append(np.where(below < 0, nodes, root + below))
        if votes:
            value[nodes, ensemble.classes_] = tree.value[:, 0] / len(trees)
        else:  # Boosting grows a tree for each class in turn or, of two classes, for the second alone.
            value[nodes, ensemble.classes_[-members.shape[1] :][at % members.shape[1]]] = (
                tree.value[:, 0] * ensemble.learning_rate
            )
    if not votes:
        value[: roots[1], np.setdiff1d(np.arange(classes), ensemble.classes_)] = NEVER
    feature = kept[np.concatenate([tree.feature for tree in trees]).clip(0)]
    threshold = np.concatenate([tree.threshold for tree in trees])
    return Trees(roots[:-1], feature, threshold, np.concatenate(children), value, np.array(votes))


def _logistic(train: Table, validation: Table, multi_label: bool) -> Floats:
    """The regularisation is relaxed for as long as that lowers the loss on validation data."""
    classes = train.targets.shape[1]
    findings: Sequence[int | None] = range(classes) if multi_label else [None]
    models = [LogisticRegression(max_iter=500, warm_start=True) for _ in findings]

    def attempt(model: Any, finding: int | None) -> tuple[float, Floats]:
        features, truth, weights = train.task(finding)
        if len(set(truth)) < 2:
            return 0, np.append(np.zeros(features.shape[1]), -NEVER if truth.any() else NEVER)[:, None]
        model.fit(features, truth, weights)
        layer = _for_every_class(
            np.vstack([model.coef_.T, model.intercept_]), model.classes_, 2 if multi_label else classes
        )
        features, truth, weights = validation.task(finding)
        logits = Layers((layer,))(features)
        loss = weights @ (np.logaddexp.reduce(logits, axis=1) - logits[np.arange(len(truth)), truth])
        return float(loss), layer[:, 1:] if multi_label else layer

    best: tuple[float, Floats] | None = None
    for strength in STRENGTHS:
        tried = [
            attempt(model.set_params(C=strength), finding) for model, finding in zip(models, findings, strict=True)
        ]
        loss = sum(loss for loss, _ in tried)
        if best and loss > best[0]:
            break
        best = loss, np.hstack([layer for _, layer in tried])
    assert best is not None
    return best[1]


def _case_then_kind(train: Table, validation: Table, normal: int) -> tuple[Floats, Floats]:
    """Two regressions: whether an image is a case and, among the cases, of which class.

    In a single one, a source that lacks a class would teach that its look rules that class out, and cases from
    elsewhere would be called normal for it. As two layers, the likeliest case has a logit of zero, the others fall
    behind it, and `normal` has the first regression's log-odds.
    """
    classes = np.eye(train.targets.shape[1])
    cases = np.flatnonzero(classes[normal] == 0)

    def whether(table: Table) -> Table:
        assert table.case_weights is not None
        sides = np.column_stack([table.targets[:, cases].sum(axis=1), table.targets[:, normal]])
        return Table(table.features, sides, sides * table.case_weights[:, None])

    def which(table: Table) -> Table:
        totals = table.weights[:, cases].sum(axis=0)
        return Table(table.features, table.targets[:, cases], table.weights[:, cases] / np.where(totals, totals, 1))

    odds = np.diff(_logistic(whether(train), whether(validation), multi_label=False))[:, 0]
    kinds = dict(zip(cases, _logistic(which(train), which(validation), multi_label=False).T, strict=True))
    # Each hidden unit, and what it adds to the logits where it is positive.
    units = [(odds, classes[normal]), (-odds, -classes[normal])]
    units += [(kinds[rival] - kinds[case], -classes[case]) for case, rival in permutations(cases, 2)]
    hidden, output = zip(*units, strict=True)
    return np.column_stack(hidden), np.vstack([*output, np.zeros(len(classes))])


def _for_every_class(layer: Floats, present: np.ndarray, classes: int) -> Floats:
    """scikit-learn has an output for each class that it saw or, of two, for the second alone."""
    whole = np.zeros((len(layer), classes))
    whole[-1] = NEVER
    whole[:, present] = np.hstack([np.zeros_like(layer), layer]) if layer.shape[1] == 1 else layer
    return whole
