"""What a run was made from."""

import hashlib
import subprocess
from contextlib import suppress
from pathlib import Path

import cxrflow
from cxrflow.data import reasons
from cxrflow.data.manifest import Manifest
from cxrflow.recipes.schema import Recipe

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


def fingerprint(recipe: Recipe, manifest: Manifest) -> str:
    """Equal for runs with the same images, recipe and code. Other sources and file names play no part."""
    used = manifest.used()[["hash", "source", "group", "split", "labels", "view", "age", "sex", "site"]]
    negatives = manifest.rows.loc[manifest.rows["left_out"].isin(reasons.WRONG_KIND), "hash"].dropna()
    parts = [recipe.model_dump_json(), code_version(), used.to_json(), *sorted(set(negatives))]
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:32]
