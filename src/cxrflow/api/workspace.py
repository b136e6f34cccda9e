"""The workspace. Each method imports what it needs when it is called, since some libraries take seconds."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeAlias

from cxrflow.api.isolation import isolated
from cxrflow.api.results import CrossValidation, DataCheck, Model, Monitoring, RunResult, Versions
from cxrflow.errors import CxrflowError, UsageError
from cxrflow.files import whole_folder, write_text
from cxrflow.home import Home
from cxrflow.recipes.loading import builtin_names, load_recipe
from cxrflow.recipes.schema import NAME_PATTERN, Gate, Recipe

if TYPE_CHECKING:
    from cxrflow.data.outcomes import Addition, Forgetting, Relabelling
    from cxrflow.data.sources.amendments import Columns
    from cxrflow.evaluation.folder import FolderScore
    from cxrflow.model_version import Version

AnyRecipe: TypeAlias = Recipe | str | Path  # A built-in recipe's name, or a file.
Sources: TypeAlias = str | Sequence[str]
Changes: TypeAlias = Mapping[str, object] | Sequence[str] | None  # Keys and values, or `KEY=VALUE` as typed.
FOLDS, MOST_FOLDS = 5, 100


class Workspace:
    """A folder of versioned X-rays, and the models made from them. It is created on first use.

    The default `root` is CXRFLOW_HOME, or else the current folder. Whatever goes wrong raises `CxrflowError`.

    Each call works in a process of its own, so that the libraries leave this one's output, logging and environment
    alone. `verbose` prints its progress on stderr. `in_process` gives that up, and saves a few seconds a call.
    """

    def __init__(self, root: str | Path | None = None, verbose: bool = False, in_process: bool = False) -> None:
        self.verbose, self.in_process = verbose, in_process
        try:
            self.home = Home.open(None if root is None else Path(root))
        except (OSError, TypeError) as error:
            raise CxrflowError(f"the workspace cannot be opened: {error}") from error

    def __repr__(self) -> str:
        return f"Workspace({str(self.home.root)!r})"

    @isolated
    def add(
        self,
        path: str | Path,
        name: str | None = None,
        replace: bool = False,
        columns: "Columns" = (),
        skip_tables: str | Sequence[str] = (),
        readmit: bool = False,
    ) -> "Addition":
        """Copy a folder or an s3:// prefix to `data/NAME`, and version it. An existing source is appended to.

        `columns`, such as `{"label": "Befund"}`, and `skip_tables` are kept with the source.
        """
        from cxrflow.data.sources.amendments import Amendments
        from cxrflow.data.storage.adding import add_source

        with self.home.exclusive():
            return add_source(self.home, str(path), name, replace, Amendments.typed(columns, skip_tables), readmit)

    @isolated
    def relabel(self, source: str, table: str | Path, columns: "Columns" = (), dry_run: bool = False) -> "Relabelling":
        """Correct a source's labels from a table, in a new data version."""
        from cxrflow.data.sources.amendments import Amendments
        from cxrflow.data.storage.relabelling import relabel

        with self.home.exclusive():
            return relabel(self.home, source, Path(table).expanduser(), Amendments.typed(columns), dry_run)

    @isolated
    def remove(self, source: str) -> tuple[str, int]:
        """Take a source out of the present version. Returns the new one, and the number of files that it lacks."""
        from cxrflow.data.storage import versions

        with self.home.exclusive():
            return versions.remove(self.home, source)

    @isolated
    def forget(self, patient: str, source: str | None = None, yes: bool = False) -> "Forgetting":
        """Erase a patient from every version, for good. Without `yes`, only list what that would take."""
        from cxrflow.api.forgetting import forget

        with self.home.exclusive():
            return forget(self.home, str(patient), source, yes)

    @isolated
    def fetch(self, name: str, replace: bool = False) -> "Addition":
        """Download a public set from its publisher, and add it."""
        from cxrflow.data.storage.fetching import fetch_source

        with self.home.exclusive():
            return fetch_source(self.home, name, replace)

    @isolated
    def check(self, recipe: AnyRecipe | None = None, source: Sources = (), set: Changes = None) -> DataCheck:
        """What a run would use, and whether that is fit to train on. No later result depends on having looked."""
        from cxrflow.data.checks.report import write_data_report
        from cxrflow.data.contrasts import can_teach
        from cxrflow.data.storage import history, versions
        from cxrflow.steps.ingest import read_fold
        from cxrflow.steps.validate import check

        home, loaded = self.home, None if recipe is None else located_recipe(recipe, source, set)
        folder = home.state / "checks" / (f"recipe-{loaded.name}" if loaded else "all")
        with home.exclusive():
            fold = read_fold(home, loaded, history.required(versions.snapshot(home, [loaded] if loaded else [])))
            validation = check(home, loaded, fold)
            with whole_folder(folder) as scratch:
                write_data_report(scratch, fold, validation, loaded, home.data)
        able = can_teach(fold)
        sources = {name: source | {"can_teach": able[name]} for name, source in fold.summary().items()}
        return DataCheck(sources, validation.problems, validation.notes, folder / "report.html")

    @isolated
    def versions(self) -> list[dict[str, str]]:
        """The data versions that it has held, the oldest first."""
        from cxrflow.data.storage.history import history

        return history(self.home)

    @isolated
    def restore(self, version: str | None = None) -> str:
        """Return `data/` to a version, by default that which `data.dvc` names. The present one stays restorable."""
        from cxrflow.data.storage import versions

        with self.home.exclusive():
            return versions.pull(self.home) if version is None else versions.restore(self.home, version)

    @isolated
    def push(self) -> tuple[str, int]:
        """Send the present version to the remote. Returns it, and the number of files sent."""
        from cxrflow.data.storage import versions

        with self.home.exclusive():
            return versions.push(self.home)

    @isolated
    def publish(self) -> str:
        """Push the present version, and make it the one that runs on a cluster pick up."""
        from cxrflow.data.storage.publishing import publish

        with self.home.exclusive():
            return publish(self.home)

    @isolated
    def prune(self, older_than: float = 0) -> int:
        """Delete the caches that have not changed for so many days. Returns the bytes freed."""
        from cxrflow.data.cache.pruning import prune

        with self.home.exclusive():
            return prune(self.home.cache, older_than)

    @isolated
    def run(self, recipe: AnyRecipe, source: Sources = (), set: Changes = None) -> RunResult:
        """Take a recipe through the six steps. A failed gate is a result, not an error."""
        (result,) = self.run_all([located_recipe(recipe, source, set)])
        if result.error:
            raise CxrflowError(f"{result.recipe}: {result.error}")
        return result

    @isolated
    def new(self, name: str, source: Sources, folder: str | Path | None = None) -> Path:
        """Write `NAME.yaml`, in the workspace unless told where: the recommended network, on a source's own labels."""
        from cxrflow.api.studies import draft_recipe

        name, sources = name.removesuffix(".yaml"), list(dict.fromkeys(_listed(source)))
        if not re.fullmatch(NAME_PATTERN, name) or not sources:
            raise UsageError("a recipe needs a source, and a name of letters, digits, dots and dashes")
        if (path := Path(folder or self.home.root).expanduser().absolute() / f"{name}.yaml").exists():
            raise CxrflowError(f"{path} is there already: choose another name, or delete it")
        with self.home.exclusive():
            write_text(path, draft_recipe(self.home, name, sources))
        return path

    @isolated
    def crossval(
        self,
        recipe: AnyRecipe,
        folds: int | None = None,
        by: Literal["patient", "site"] = "patient",
        source: Sources = (),
        set: Changes = None,
        with_test: bool = False,
    ) -> CrossValidation:
        """Five folds by patient group, unless told otherwise. It logs one MLflow run, and registers nothing.

        The recipe's test split is not read, unless `with_test` asks for it.
        """
        if by not in ("patient", "site") or (by == "site" and folds is not None):
            raise UsageError("cross-validation is by patient, in a number of folds, or by site, in a fold for each")
        if folds is not None and folds not in range(2, MOST_FOLDS + 1):
            raise UsageError(f"cross-validation takes 2 to {MOST_FOLDS} folds")
        loaded = located_recipe(recipe, source, set)
        from cxrflow.api.studies import cross_validate

        with self.home.exclusive():
            return cross_validate(self.home, loaded, None if by == "site" else int(folds or FOLDS), with_test)

    @isolated
    def calibrate(
        self, model: Model | str, source: str, set: Changes = None, patient_ids: str | None = None
    ) -> RunResult:
        """Register the same network and head as a new version: calibrated on half of a source, judged on the rest."""
        from cxrflow.api.studies import calibrate

        loaded = self.load(model) if isinstance(model, str) else model
        with self.home.exclusive():
            return calibrate(self.home, loaded.version, loaded.predictor, source, patient_ids, _as_typed(set))

    @isolated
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

    @isolated
    def models(self, name: str | None = None) -> Versions:
        """The registered versions of every model, or of that one, each with its `status`, such as `served`."""
        from cxrflow.registry.pages import listed_versions

        return Versions(listed_versions(self.home, name))

    @isolated
    def promote(self, name: str, version: int, force: bool = False) -> "Version | None":
        """Make a version the champion. Returns the one that was served before."""
        from cxrflow.registry.promotion import promote

        return promote(self.home, name, version, force)

    @isolated
    def rollback(self, name: str, to: int | None = None, force: bool = False) -> int:
        """Return to the champion before, or to that version. Returns its number."""
        from cxrflow.registry.promotion import rollback

        return rollback(self.home, name, to, force)

    @isolated
    def monitor(
        self, model: str, source: Sources | Path = (), columns: "Columns" = (), skip_tables: str | Sequence[str] = ()
    ) -> Monitoring:
        """How the answers that endpoints gave have done against their labels, for each version and role.

        Each `source` is first matched to the answers. It is a source's name, a labelled folder, or a table alone.
        """
        from cxrflow.api.monitoring import monitor
        from cxrflow.data.sources.amendments import Amendments

        return monitor(self.home, model, _listed(source), Amendments.typed(columns, skip_tables))

    @isolated
    def load(self, model: str) -> Model:
        """`name` (its champion), `name@alias` or `name/VERSION`."""
        from cxrflow.registry.bundles import load_bundle
        from cxrflow.registry.versions import Reference, require

        version = require(self.home, Reference.parse(model))
        return Model(version, load_bundle(self.home, version))

    @isolated
    def evaluate(
        self,
        model: Model | str,
        path: str | Path,
        patient_ids: str | None = None,
        columns: "Columns" = (),
        skip_tables: str | Sequence[str] = (),
    ) -> "FolderScore":
        """Score a version on a labelled folder, less the images that overlap its training data."""
        from cxrflow.data.sources.amendments import Amendments
        from cxrflow.data.sources.files import SourceFiles
        from cxrflow.evaluation.folder import score_folder
        from cxrflow.registry.runs import Run

        home, folder = self.home, Path(path).expanduser()
        loaded = self.load(model) if isinstance(model, str) else model
        table = home.state / "evaluations" / f"{loaded.version.key}-{folder.resolve().name}.csv"
        primary = Run(home, loaded.version.run_id).parameter("gate.primary") or Gate().primary
        files = SourceFiles.under(folder, Amendments.typed(columns, skip_tables))
        return score_folder(loaded.predictor, files, patient_ids, primary, home.cache, home.hash_key(), table)


def require_distinct_names(recipes: Sequence[Recipe]) -> None:
    """A run's results, and a cluster's schedules, are told apart by their recipes' names."""
    for at, recipe in enumerate(recipes):
        if any(other.name == recipe.name for other in recipes[:at]):
            raise UsageError(f"two of the recipes are named {recipe.name}: give each a name of its own")


def located_recipe(recipe: AnyRecipe, source: Sources = (), changes: Changes = None) -> Recipe:
    """Read, changed and checked. The files of its own network are looked for beside it, then in the current folder."""
    from cxrflow.training.networks import located

    given = recipe if isinstance(recipe, Recipe) else os.path.expanduser(recipe)  # noqa: PTH111 (it keeps ./covid)
    beside = Path(given).parent if isinstance(given, str) and given not in builtin_names() else Path()
    return located(load_recipe(given, _listed(source), _as_typed(changes)), beside)


def _listed(sources: Sources | Path) -> Sequence[str]:
    return [str(sources)] if isinstance(sources, str | Path) else sources


def _as_typed(changes: Changes) -> list[str]:
    if isinstance(changes, Mapping):
        return [f"{key}={json.dumps(value, default=str)}" for key, value in changes.items()]
    return list(_listed(changes or ()))
