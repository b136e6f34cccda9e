"""The workspace. Each method imports what it needs when it is called, since some libraries take seconds."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from cxrflow.api.results import DataCheck, Model, RunResult
from cxrflow.errors import CxrflowError, UsageError
from cxrflow.files import whole_folder
from cxrflow.home import Home
from cxrflow.recipes.loading import load_recipe
from cxrflow.recipes.schema import Gate, Recipe

if TYPE_CHECKING:
    from cxrflow.data.storage.adding import Addition
    from cxrflow.evaluation.folder import FolderScore
    from cxrflow.registry.versions import Version

AnyRecipe = Recipe | str | Path  # A built-in recipe's name, or a file.


class Workspace:
    """A folder of versioned X-rays, and the models made from them. It is created on first use.

    The default is CXRFLOW_HOME, or else the current folder. Whatever the caller can fix raises `CxrflowError`.
    """

    def __init__(self, root: str | Path | None = None) -> None:
        self.home = Home.open(None if root is None else Path(root))

    def __repr__(self) -> str:
        return f"Workspace({str(self.home.root)!r})"

    def add(self, path: str | Path, name: str | None = None, replace: bool = False) -> "Addition":
        """Copy a folder or an s3:// prefix to `data/NAME`, and version it. An existing source is appended to."""
        from cxrflow.data.storage.adding import add_source

        with self.home.exclusive():
            return add_source(self.home, str(path), name, replace)

    def fetch(self, name: str, replace: bool = False) -> "Addition":
        """Download a public set from its publisher, and add it."""
        from cxrflow.data.storage.fetching import fetch_source

        with self.home.exclusive():
            return fetch_source(self.home, name, replace)

    def check(
        self, recipe: AnyRecipe | None = None, source: str | Sequence[str] = (), set: Mapping[str, object] | None = None
    ) -> DataCheck:
        """What a run would use, and whether that is fit to train on. No later result depends on having looked."""
        from cxrflow.data.checks.report import write_data_report
        from cxrflow.data.contrasts import can_teach
        from cxrflow.data.storage import history, versions
        from cxrflow.steps.ingest import read_fold
        from cxrflow.steps.validate import check

        home, loaded = self.home, None if recipe is None else _resolved(recipe, source, set)
        folder = home.state / "checks" / (f"recipe-{loaded.name}" if loaded else "all")
        with home.exclusive():
            fold = read_fold(home, loaded, history.required(versions.snapshot(home, [loaded] if loaded else [])))
            validation = check(home, loaded, fold)
            with whole_folder(folder) as scratch:
                write_data_report(scratch, fold, validation, loaded, home.data)
        able = can_teach(fold)
        sources = {name: source | {"can_teach": able[name]} for name, source in fold.summary().items()}
        return DataCheck(sources, validation.problems, validation.notes, folder / "report.html")

    def versions(self) -> list[dict[str, str]]:
        """The data versions that it has held, the oldest first."""
        from cxrflow.data.storage.history import history

        return history(self.home)

    def restore(self, version: str | None = None) -> str:
        """Return `data/` to a version, by default that which `data.dvc` names. The present one stays restorable."""
        from cxrflow.data.storage import versions

        with self.home.exclusive():
            return versions.pull(self.home) if version is None else versions.restore(self.home, version)

    def push(self) -> tuple[str, int]:
        """Send the present version to the remote. Returns it, and the number of files sent."""
        from cxrflow.data.storage import versions

        with self.home.exclusive():
            return versions.push(self.home)

    def publish(self) -> str:
        """Push the present version, and make it the one that runs on a cluster pick up."""
        from cxrflow.data.storage.publishing import publish

        with self.home.exclusive():
            return publish(self.home)

    def prune(self, older_than: float = 0) -> int:
        """Delete the caches that have not changed for so many days. Returns the bytes freed."""
        from cxrflow.data.cache.pruning import prune

        with self.home.exclusive():
            return prune(self.home.cache, older_than)

    def run(
        self, recipe: AnyRecipe, source: str | Sequence[str] = (), set: Mapping[str, object] | None = None
    ) -> RunResult:
        """Take a recipe through the six steps. A failed gate is a result, not an error."""
        (result,) = self.run_all([_resolved(recipe, source, set)])
        if result.error:
            raise CxrflowError(f"{result.recipe}: {result.error}")
        return result

    def run_all(self, recipes: Sequence[Recipe]) -> list[RunResult]:
        """One recipe's failure does not stop the others: its result has an `error`."""
        require_distinct_names(recipes)
        from cxrflow.api.running import run_recipes

        return run_recipes(self.home, recipes)

    def step(self, name: str, recipe: Recipe, out: Path, **inputs: Path | str) -> str:
        """One step, as a KFP component or a DVC stage runs it. Returns its summary."""
        if self.home.settings.stateless:
            from cxrflow.pipeline.pods import run_in_pod

            return run_in_pod(self.home, name, recipe, out, **inputs)
        from cxrflow.steps.running import run_step

        return run_step(self.home, name, recipe, out, **inputs)

    def models(self, name: str | None = None) -> list["Version"]:
        from cxrflow.registry.versions import all_versions

        return [version for version in all_versions(self.home) if name in (None, version.name)]

    def promote(self, name: str, version: int, force: bool = False) -> "Version | None":
        """Make a version the champion. Returns the one that was served before."""
        from cxrflow.registry.promotion import promote

        return promote(self.home, name, version, force)

    def rollback(self, name: str, to: int | None = None, force: bool = False) -> int:
        """Return to the champion before, or to that version. Returns its number."""
        from cxrflow.registry.promotion import rollback

        return rollback(self.home, name, to, force)

    def load(self, model: str) -> Model:
        """`name` (its champion), `name@alias` or `name/VERSION`."""
        from cxrflow.registry.bundles import load_bundle
        from cxrflow.registry.versions import Reference, require

        version = require(self.home, Reference.parse(model))
        return Model(version, load_bundle(self.home, version))

    def evaluate(self, model: Model | str, path: str | Path, patient_ids: str | None = None) -> "FolderScore":
        """Score a version on a labelled folder, less the images that overlap its training data."""
        from cxrflow.evaluation.folder import score_folder
        from cxrflow.registry.runs import Run

        home, folder, loaded = self.home, Path(path), self.load(model) if isinstance(model, str) else model
        table = home.state / "evaluations" / f"{loaded.version.key}-{folder.resolve().name}.csv"
        primary = Run(home, loaded.version.run_id).parameter("gate.primary") or Gate().primary
        return score_folder(loaded.predictor, folder, patient_ids, primary, home.cache, home.hash_key(), table)


def require_distinct_names(recipes: Sequence[Recipe]) -> None:
    """A run's results, and a cluster's schedules, are told apart by their recipes' names."""
    for at, recipe in enumerate(recipes):
        if any(other.name == recipe.name for other in recipes[:at]):
            raise UsageError(f"two of the recipes are named {recipe.name}: give each a name of its own")


def _resolved(recipe: AnyRecipe, source: str | Sequence[str], changes: Mapping[str, object] | None) -> Recipe:
    sources = [source] if isinstance(source, str) else source
    settings = [f"{key}={json.dumps(value, default=str)}" for key, value in (changes or {}).items()]
    return load_recipe(recipe if isinstance(recipe, Recipe) else str(recipe), sources, settings)
