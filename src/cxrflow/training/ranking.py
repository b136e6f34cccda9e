"""Ranking a network's features by their SHAP values, with the plots of the third paper."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import shap
from matplotlib.figure import Figure

from cxrflow.data.cache.features import Matrix

EXPLAINED = 500  # Images, at most.
SHOWN = 20


def rank_features(forest: Any, validation: Matrix, classes: Sequence[str], plots: Path) -> np.ndarray:
    """Features from the most to the least important to `forest`, on images that it did not learn from."""
    features = validation[:EXPLAINED]
    values = shap.TreeExplainer(forest).shap_values(features, check_additivity=False)  # Images, features, classes.
    importance = np.abs(values).mean(axis=0)
    order = np.argsort(-importance.sum(axis=1), kind="stable")
    names = [classes[at] for at in forest.classes_]

    plots.mkdir(parents=True, exist_ok=True)
    with matplotlib.rc_context({"text.parse_math": False, "font.size": 9}):
        figure, top = Figure((5.5, 4.5), layout="constrained"), order[:SHOWN][::-1]
        axes = figure.add_subplot(title="Importance of features", xlabel="Mean absolute SHAP value")
        for at, name in enumerate(names):
            axes.barh(
                [f"feature {number}" for number in top],
                importance[top, at],
                left=importance[top, :at].sum(1),
                label=name,
            )
        axes.legend(frameon=False)
        figure.savefig(plots / "shap-importance.png", dpi=150)

        figure = Figure((5.5, 4.5), layout="constrained")
        labels = [f"feature {number}" for number in range(features.shape[1])]
        explanation = shap.Explanation(values[..., 0], data=features, feature_names=labels)
        axes = figure.add_subplot(title=f"Each image's SHAP values for {names[0]}")
        shap.plots.beeswarm(explanation, SHOWN, ax=axes, plot_size=None, show=False, group_remaining_features=False)
        figure.savefig(plots / "shap-summary.png", dpi=150)
    return order
