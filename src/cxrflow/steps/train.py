"""Train: start the MLflow run, and make the bundle."""

from collections.abc import Callable, Mapping
from pathlib import Path

import yaml
from pydantic import BaseModel

from cxrflow.data.cache.images import Images
from cxrflow.data.contrasts import stand_in_notice
from cxrflow.data.manifest import Fold
from cxrflow.home import Home
from cxrflow.recipes.schema import Recipe
from cxrflow.registry.runs import RECIPE, Run
from cxrflow.steps.lineage import code_version, fingerprint, git_commit
from cxrflow.steps.validate import Checked
from cxrflow.training.bundle import Training, train_bundle
from cxrflow.training.history import Epoch
from cxrflow.training.network import origin_notice
from cxrflow.training.networks.weights import identity_of


class Trained(BaseModel, frozen=True):
    run_id: str
    fingerprint: str
    lineage: dict[str, str]
    history: list[Epoch]
    real_negatives: int | None

    @classmethod
    def read(cls, folder: Path) -> "Trained":
        return cls.model_validate_json((folder / "training.json").read_bytes())


def train(home: Home, recipe: Recipe, out: Path, checked: Path, pixels: Path) -> str:
    fold, recipe = Fold.read(checked), Checked.read(checked).pin(recipe)
    images = Images.read(pixels, recipe.preprocess)
    said = {"weights": identity_of(recipe), "stand_ins": stand_in_notice(recipe, fold), "origin": origin_notice(recipe)}

    def make(run: Run) -> Training:
        def log(number: int, epoch: Epoch) -> None:
            # Under its bare name, the accuracy on training data would be the first figure that Compare shows.
            run.log_metrics({key if key.startswith("val_") else f"train_{key}": epoch[key] for key in epoch}, number)

        return train_bundle(fold, recipe, images, out, home.cache, home.hash_key(), log)

    lineage = {name: text for name, text in said.items() if text}
    return train_in_run(home, recipe, fold, out, checked, fingerprint(recipe, fold), lineage, make)


def train_in_run(
    home: Home,
    recipe: Recipe,
    fold: Fold,
    out: Path,
    checked: Path,
    key: str,
    lineage: Mapping[str, str],
    make: Callable[[Run], Training],
) -> str:
    """`make` writes the bundle under `out`. `key` is the run's fingerprint."""
    lineage = {"data_version": fold.header.data_version, "code_version": code_version(), **lineage}
    commit = {"mlflow.source.git.commit": found} if (found := git_commit()) else {}
    tags = {**lineage, **commit, "recipe": recipe.name, "model": recipe.model, "fingerprint": key}
    with Run.start(home, recipe.name, tags).failing_on_error() as run:
        resolved = recipe.model_dump(mode="json")
        (out / RECIPE).write_text(yaml.safe_dump(resolved, sort_keys=False), encoding="utf-8")
        run.log_parameters(resolved)
        run.log_files(out / RECIPE, checked / "validation.json")
        done = make(run)
        run.log_parameters(done.facts)
        trained = Trained(
            run_id=run.id,
            fingerprint=key,
            lineage={**lineage, **done.facts, "mlflow_run": run.id},
            history=done.history,
            real_negatives=done.real_negatives,
        )
        (out / "training.json").write_text(trained.model_dump_json(indent=2), encoding="utf-8")
    return done.summary
