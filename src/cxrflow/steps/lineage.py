"""What a run was made from."""

import hashlib
import subprocess
from contextlib import suppress
from pathlib import Path

import cxrflow
from cxrflow.data import reasons
from cxrflow.data.manifest import Fold
from cxrflow.recipes.schema import Recipe
from cxrflow.training.networks.weights import identity_of

_PACKAGE = Path(cxrflow.__file__).parent


def code_version() -> str:
    """The release, and a hash of the source as it is installed: edits count, committed or not."""
    digest = hashlib.sha256()
    for path in sorted(_PACKAGE.rglob("*.py")):
        digest.update(path.relative_to(_PACKAGE).as_posix().encode() + path.read_bytes())
    return f"{cxrflow.__version__}+{digest.hexdigest()[:12]}"


def git_commit() -> str | None:
    """Known only when cxrflow runs from its checkout."""
    if (_PACKAGE.parents[1] / ".git").exists():
        with suppress(OSError, subprocess.CalledProcessError):
            return subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=_PACKAGE, text=True).strip()
    return None


def fingerprint(recipe: Recipe, fold: Fold, made_from: str = "") -> str:
    """Equal for runs with the same images, pinned recipe, weights and code. File names play no part.

    `made_from` names a version, whose network takes the place of the weights.
    """
    used = fold.used()[["hash", "source", "group", "split", "labels", "stand_in", "view", "age", "sex", "site"]]
    negatives = fold.rows.loc[fold.rows["left_out"].isin(reasons.WRONG_KIND), "hash"].dropna()
    targets = hashlib.sha256(fold.targets(fold.used()).tobytes()).hexdigest()
    parts = [
        recipe.model_dump_json(exclude={"network": {"weights", "code"}}),  # Their content counts, and not their place.
        made_from or identity_of(recipe),
        code_version(),
        used.to_json(),
        targets,
        *sorted(set(negatives)),
    ]
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:32]
