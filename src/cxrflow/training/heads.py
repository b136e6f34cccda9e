"""Heads on a network's features, handed over as plain arrays."""

import warnings
from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import RidgeCV
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

from cxrflow.data.cache.features import Matrix, blocks_of
from cxrflow.imaging.parallel import CORES
from cxrflow.inference.calibration import Floats
from cxrflow.inference.heads import Head, Layers, Trees
from cxrflow.recipes import schema
from cxrflow.recipes.labels import NORMAL
from cxrflow.training.logistic import NEVER, Spooled, Task, fit_logistic, spooled

SAMPLE_BYTES = 2**29  # Of features, for the heads that need them all in memory.


@dataclass(frozen=True)
class Table:
    features: Matrix
    targets: Floats
    weights: Floats  # Of each target.
    case_weights: Floats | None = None

    def sample(self, kept: np.ndarray | slice = slice(None)) -> tuple[Floats, np.ndarray, Floats]:
        """Features, classes and weights: of every image if they fit in memory, or else of evenly spaced ones."""
        count, width = self.features.shape
        rows = slice(0, count, 1 + 4 * count * width // SAMPLE_BYTES)
        weights = self.weights[rows].sum(axis=1, dtype=float)
        return self.features[rows][:, kept], self.targets[rows].argmax(axis=1), weights / weights.mean()


def fit_head(recipe: schema.Recipe, train: Table, validation: Table, plots: Path) -> Head:
    """Nothing here sees test data. With `head.features`, the SHAP plots go to `plots`."""
    settings, seed, width = recipe.head or schema.Head(), recipe.train.seed, train.features.shape[1]
    kept = np.arange(width)
    if settings.features:
        from cxrflow.training.ranking import rank_features

        forest = fit_estimator("forest", *train.sample(), seed)
        kept = rank_features(forest, validation.features, recipe.classes, plots)[: settings.features]
    if settings.kind not in ("logistic", "mlp"):
        return as_trees(fit_estimator(settings.kind, *train.sample(kept), seed), kept, len(recipe.classes))

    scaler = StandardScaler(copy=False)
    for rows in blocks_of(len(train.targets)):
        scaler.partial_fit(train.features[rows][:, kept])

    def scaled(table: Table) -> AbstractContextManager[Spooled]:
        count = len(table.targets)
        return spooled((scaler.transform(table.features[rows][:, kept]) for rows in blocks_of(count)), count, len(kept))

    if settings.kind == "mlp":
        features, classes, weights = train.sample(kept)
        mlp = fit_estimator("mlp", scaler.transform(features), classes, weights, seed)
        first, *later = as_layers(mlp, len(recipe.classes))
    else:
        with scaled(train) as fitted, scaled(validation) as checked:
            first, *later = _logistic(recipe, [(fitted, train), (checked, validation)])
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


def fit_estimator(kind: str, features: Floats, classes: np.ndarray, weights: Floats, seed: int) -> Any:
    estimators = {
        "mlp": MLPClassifier((100,), alpha=0.01, max_iter=200),
        "boosting": GradientBoostingClassifier(max_features="sqrt", init="zero"),
        "bagging": RandomForestClassifier(max_features=None, n_jobs=CORES),  # Each split may use every feature.
        "forest": RandomForestClassifier(n_jobs=CORES),
    }
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return estimators[kind].set_params(random_state=seed).fit(features, classes, weights)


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


def _logistic(recipe: schema.Recipe, splits: list[tuple[Spooled, Table]]) -> tuple[Floats, ...]:
    """`splits` are those for training and for validation, each with its scaled features."""
    if splits[0][1].case_weights is not None:
        return _case_then_kind(splits, recipe.classes.index(NORMAL))
    train, validation = (Task(features, table.targets, table.weights) for features, table in splits)
    return (fit_logistic(train, validation, recipe.multi_label),)


def _case_then_kind(splits: list[tuple[Spooled, Table]], normal: int) -> tuple[Floats, Floats]:
    """Two regressions: whether an image is a case and, among the cases, of which class.

    In a single one, a source that lacks a class would teach that its look rules that class out, and cases from
    elsewhere would be called normal for it. As two layers, the likeliest case has a logit of zero, the others fall
    behind it, and `normal` has the first regression's log-odds.
    """
    classes = np.eye(splits[0][1].targets.shape[1])
    cases = np.flatnonzero(classes[normal] == 0)

    def whether(features: Spooled, table: Table) -> Task:
        assert table.case_weights is not None
        sides = np.column_stack([table.targets[:, cases].sum(axis=1), table.targets[:, normal]])
        return Task(features, sides, sides * table.case_weights[:, None])

    def which(features: Spooled, table: Table) -> Task:
        totals = table.weights[:, cases].sum(axis=0)
        return Task(features, table.targets[:, cases], table.weights[:, cases] / np.where(totals, totals, 1))

    odds = np.diff(fit_logistic(whether(*splits[0]), whether(*splits[1]), multi_label=False))[:, 0]
    kinds = dict(zip(cases, fit_logistic(which(*splits[0]), which(*splits[1]), multi_label=False).T, strict=True))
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
