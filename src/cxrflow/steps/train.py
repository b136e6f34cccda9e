"""Train: start the MLflow run, and make the bundle."""

from pathlib import Path

import yaml
from pydantic import BaseModel

from cxrflow.data.cache.images import Images
from cxrflow.data.contrasts import stand_in_notice
from cxrflow.data.manifest import Fold
from cxrflow.home import Home
from cxrflow.recipes.schema import Recipe
from cxrflow.registry.runs import Run
from cxrflow.steps.lineage import code_version, fingerprint, git_commit
from cxrflow.steps.validate import Checked
from cxrflow.training.bundle import train_bundle
from cxrflow.training.history import Epoch
from cxrflow.training.networks.weights import identity_of, pinned, with_weights


class Trained(BaseModel, frozen=True):
    run_id: str
    fingerprint: str
    lineage: dict[str, str]
    history: list[Epoch]
    real_negatives: int

    @classmethod
    def read(cls, folder: Path) -> "Trained":
        return cls.model_validate_json((folder / "training.json").read_bytes())


def train(home: Home, recipe: Recipe, out: Path, checked: Path, pixels: Path) -> str:
    fold, weights = Fold.read(checked), Checked.read(checked).weights
    recipe = pinned(with_weights(recipe, weights) if weights else recipe)
    key, lineage = fingerprint(recipe, fold), {"data_version": fold.header.data_version, "code_version": code_version()}
    lineage |= {"weights": identity} if (identity := identity_of(recipe)) else {}
    lineage |= {"stand_ins": notice} if (notice := stand_in_notice(recipe, fold)) else {}
    commit = {"mlflow.source.git.commit": found} if (found := git_commit()) else {}
    tags = {**lineage, **commit, "recipe": recipe.name, "model": recipe.model, "fingerprint": key}
    with Run.start(home, recipe.name, tags).failing_on_error() as run:
        resolved = recipe.model_dump(mode="json")
        (out / "recipe.yaml").write_text(yaml.safe_dump(resolved, sort_keys=False), encoding="utf-8")
        run.log_parameters(resolved)
        run.log_files(out / "recipe.yaml", checked / "validation.json")
        images = Images.read(pixels, recipe.preprocess)
        done = train_bundle(
            fold, recipe, images, out, home.cache, home.hash_key(), lambda at, epoch: run.log_metrics(epoch, at)
        )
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
