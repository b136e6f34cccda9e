"""Train: fit the network, export it, and fit on validation data everything else that a bundle ships."""

import shutil
from pathlib import Path

import numpy as np
import yaml
from pydantic import BaseModel

from cxrflow.data.manifest import Manifest
from cxrflow.data.split import anchors
from cxrflow.data.store import Store
from cxrflow.imaging.phantom import phantom
from cxrflow.imaging.statistics import STATISTICS, Histogram
from cxrflow.inference import bundle
from cxrflow.inference.calibration import fit_calibration
from cxrflow.inference.predictor import Scorer, golden_logits
from cxrflow.recipes.schema import Recipe
from cxrflow.registry.runs import Run
from cxrflow.steps.lineage import code_version, git_commit
from cxrflow.steps.preprocess import open_pixels, wrong_kind
from cxrflow.steps.validate import Checked
from cxrflow.training.batches import Examples
from cxrflow.workspace import Workspace

GUARD_IMAGES = 20_000


class Trained(BaseModel, frozen=True):
    run_id: str
    fingerprint: str
    lineage: dict[str, str]
    history: list[dict[str, float]]
    real_negatives: int

    @classmethod
    def read(cls, folder: Path) -> "Trained":
        return cls.model_validate_json((folder / "training.json").read_bytes())


def train(workspace: Workspace, recipe: Recipe, out: Path, checked: Path, pixels: Path) -> str:
    from cxrflow.training.model import train_model

    manifest, fingerprint = Manifest.read(checked), Checked.read(checked).fingerprint
    store, thumbnails = open_pixels(pixels, recipe)
    learn, tune = (
        Examples(store, list(rows["hash"]), manifest.targets(rows), list(rows["source"]))
        for rows in (manifest.used("train"), manifest.used("validation"))
    )
    lineage = {"data_version": manifest.header.data_version, "code_version": code_version()}
    commit = {"mlflow.source.git.commit": found} if (found := git_commit()) else {}
    tags = {**lineage, **commit, "recipe": recipe.name, "model": recipe.model, "fingerprint": fingerprint}
    with Run.start(workspace, recipe.name, tags).failing_on_error() as run:
        resolved = recipe.model_dump(mode="json")
        (out / "recipe.yaml").write_text(yaml.safe_dump(resolved, sort_keys=False), encoding="utf-8")
        run.log_parameters(resolved)
        run.log_files(out / "recipe.yaml", checked / "validation.json")

        folder, checkpoints = out / "bundle", workspace.cache / "checkpoints" / fingerprint
        folder.mkdir()
        fitted = train_model(
            recipe, learn, tune, folder, workspace.cache, checkpoints, lambda at, epoch: run.log_metrics(epoch, at)
        )
        run.log_parameters(fitted.facts)
        real_negatives = _add_guard(recipe, manifest, thumbnails, folder)
        _seal(workspace, recipe, manifest, tune, folder)

        lineage |= {**fitted.facts, "mlflow_run": run.id}
        trained = Trained(
            run_id=run.id,
            fingerprint=fingerprint,
            lineage=lineage,
            history=fitted.history,
            real_negatives=real_negatives,
        )
        (out / "training.json").write_text(trained.model_dump_json(indent=2), encoding="utf-8")
    shutil.rmtree(checkpoints, ignore_errors=True)
    return fitted.summary


def _add_guard(recipe: Recipe, manifest: Manifest, thumbnails: Store, folder: Path) -> int:
    """Returns the number of real negatives that it learned from."""
    from cxrflow.training.export import export
    from cxrflow.training.guard import fit_guard

    if not recipe.guard.steps:
        return 0
    negatives = wrong_kind(manifest)
    frontal = thumbnails.read(manifest.used("train")["hash"][:GUARD_IMAGES])
    wrong = thumbnails.read(negatives.loc[~negatives["held_out"], "hash"][:GUARD_IMAGES])
    export(fit_guard(frontal, wrong, recipe.guard.steps, recipe.train.seed), folder / bundle.GUARD)
    return len(wrong)


def _seal(workspace: Workspace, recipe: Recipe, manifest: Manifest, tune: Examples, folder: Path) -> None:
    """Calibrate the exported network, not the Keras one, and write the index that makes the folder a bundle."""
    scorer = Scorer(folder, recipe.preprocess.size)
    logits = scorer.many(tune.pixels, range(len(tune.hashes)), "calibrating")
    calibration = fit_calibration(logits, tune.targets, recipe)

    golden = np.stack([phantom(patient, opacity=patient % 2 == 0) for patient in range(4)])
    np.save(folder / bundle.GOLDEN, golden)
    learned = manifest.used("train", "validation")
    key = workspace.hash_key()
    related = manifest.rows[manifest.rows["group"].isin(learned["group"])]
    np.save(folder / bundle.SEEN, np.unique(bundle.keyed_hashes(key, anchors(related))))

    reference = {name: Histogram.of(learned[name]) for name in STATISTICS}
    reference[bundle.SCORE] = Histogram.of(calibration.probabilities(logits)[:, 0])
    index = bundle.Bundle(
        classes=recipe.classes,
        labels=recipe.labels,
        preprocess=recipe.preprocess,
        calibration=calibration,
        golden=golden_logits(scorer, golden, recipe.preprocess).tolist(),
        reference=reference,
        patient_ids=sorted({source.patient_ids for source in recipe.sources if source.patient_ids}),
        key_id=bundle.key_id(key),
        files=bundle.checksums(folder),
    )
    (folder / bundle.INDEX).write_text(index.model_dump_json(indent=2), encoding="utf-8")
