"""A first recipe for some sources, with the reason for each choice."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import yaml

from cxrflow.errors import CxrflowError
from cxrflow.recipes.labels import NORMAL, is_control
from cxrflow.recipes.loading import load_recipe
from cxrflow.recipes.schema import Checks

SEVERAL = 0.05  # The share of images with several labels from which a task is multi-label.
FEWEST_GROUPS = 10
MOST_CLASSES = LONGEST_CLASS = 100


@dataclass(frozen=True)
class Tally:
    """Of one label."""

    groups: int
    train: int  # Images.
    fewest: int  # Images, in the split that has the fewest.


def draft(name: str, sources: Sequence[str], labels: Mapping[str, Tally], several: float) -> str:
    """`several` is the share of the images that have more than one label."""
    multi_label = several >= SEVERAL
    sizes = {label: tally.train if multi_label else tally.fewest for label, tally in labels.items()}
    wanted = [label for label in labels if not (multi_label and label == NORMAL)]
    usable = [label for label in wanted if labels[label].groups >= FEWEST_GROUPS and sizes[label]]
    usable = sorted(filter(lambda label: len(label) <= LONGEST_CLASS, usable), key=lambda label: -labels[label].groups)
    if len(classes := sorted(usable[:MOST_CLASSES])) < 2:
        raise CxrflowError(
            f"a recipe needs two labels with {FEWEST_GROUPS} patient groups each, and some in every split; "
            f"{' and '.join(sources)} has: {_counted(list(labels), labels) or 'no labels'}"
        )
    if pair := len(classes) == 2 and not multi_label:
        classes = classes if NORMAL in classes else sorted(classes, key=lambda c: (is_control(c), labels[c].groups))
    model = load_recipe("findings" if multi_label else "covid")

    lines = ["# The registered model. Recipes that name the same one compete for its champion."]
    lines += [f"model: {_flow(name)}", f"sources: {_flow([{'name': source} for source in sources])}", ""]
    lines += [f"# Patient groups: {_counted(classes, labels)}."]
    if rare := [label for label in wanted if label not in classes]:
        lines += [f"# Left out, with too few to learn and test: {_counted(rare, labels)}."]
    lines += ["# Sensitivity is that of the first class, unless it is normal."] * pair + [f"classes: {_flow(classes)}"]
    unused = "" if multi_label else " Any with two of these classes is left out."
    lines += [f"# {several:.0%} of the images have several labels.{unused}"]
    lines += [f"multi_label: {_flow(multi_label)}", ""]
    if (fewest := min(sizes[label] for label in classes)) < Checks().min_per_class:
        lines += [f"# A split has only {fewest} images of one class. That runs, but is too few to pass the gate."]
        lines += [f"checks: {{min_per_class: {fewest}}}", ""]

    def as_recommended(key: str, why: str) -> list[str]:
        return [f"# {why}", f"{key}: {_flow(model.model_dump(mode='json', exclude_unset=True)[key])}"]

    lines += as_recommended(
        "network", "Frozen DINOv2 features: they need no GPU, and a retraining embeds only new images."
    )
    if multi_label:
        lines += as_recommended("preprocess", "Cropped to the rib cage and enlarged, since some findings are small.")
        gate = "{floors: {roc_auc: 0.7}, primary: roc_auc}"
    else:
        lines += as_recommended("preprocess", "The whole image: crops did worse at hospitals that were left out.")
        lines += as_recommended("head", "A logistic regression, which also learns from an altered copy of each image.")
        lines += ["# Classes weigh the same within each source, site and view, so that none of those is a shortcut."]
        lines += ["train:", "  balance: within_source", "  augment: {zoom: 0.1, rotate: 5, shift: 0.03, style: true}"]
        gate = "{floors: {balanced_accuracy: 0.75, sensitivity: 0.7, specificity: 0.7}}"
    if pair or multi_label:
        lines += ["", "# Thresholds maximise balanced accuracy. To screen:", "# decision: {sensitivity: 0.9}"]
    lines += ["", "# A version below these on test patients is not served. Raise them to what your use needs."]
    return "\n".join([*lines, f"gate: {gate}", ""])


def _counted(names: Sequence[str], labels: Mapping[str, Tally]) -> str:
    return ", ".join(f"{_flow(name[:40])} {labels[name].groups}" for name in names[:20]) + ", ..." * (len(names) > 20)


def _flow(value: object) -> str:
    """On one line, and quoted where need be: labels are the user's text."""
    text = yaml.safe_dump([value], default_flow_style=True, allow_unicode=True, sort_keys=False, width=float("inf"))
    return text.strip()[1:-1]
