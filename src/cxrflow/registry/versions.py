"""Reading model versions and their aliases."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from mlflow.exceptions import MlflowException

from cxrflow.errors import CxrflowError, UsageError
from cxrflow.home import Home
from cxrflow.model_version import Version
from cxrflow.recipes.schema import NAME_PATTERN
from cxrflow.registry.connection import connect, is_absent

CHAMPION, CHALLENGER = "champion", "challenger"


@dataclass(frozen=True)
class Reference:
    """`name` (its champion), `name@alias` or `name/VERSION`."""

    name: str
    alias: str | None = CHAMPION
    number: int | None = None

    @classmethod
    def parse(cls, text: str) -> "Reference":
        match = re.fullmatch(r"([^@/]+)(?:@([\w-]+)|/v?([0-9]{1,9}))?", text)
        if not match or not re.fullmatch(NAME_PATTERN, match[1]):
            raise UsageError(f"{text} does not name a model: write name, name@alias or name/VERSION")
        return cls(match[1], None, int(match[3])) if match[3] else cls(match[1], match[2] or CHAMPION)

    def __str__(self) -> str:
        return f"{self.name}@{self.alias}" if self.alias else f"{self.name}/{self.number}"

    def absence(self) -> str:
        if self.alias != CHAMPION:
            return f"there is no {self}: `cxrflow models` lists the versions"
        return (
            f"{self.name} has no champion: promote a version with `cxrflow promote {self.name} VERSION`, "
            "or set the alias in the MLflow UI"
        )


def find(home: Home, reference: Reference) -> Version | None:
    with connect(home) as client:
        try:
            if reference.alias:
                return Version.of(client.get_model_version_by_alias(reference.name, reference.alias))
            return Version.of(client.get_model_version(reference.name, str(reference.number)))
        except MlflowException as error:
            # With authentication on, MLflow forbids asking for a version of a model that does not exist.
            if is_absent(error) or (error.error_code == "PERMISSION_DENIED" and not _exists(client, reference.name)):
                return None
            raise


def _exists(client: Any, name: str) -> bool:
    try:
        client.get_registered_model(name)
    except MlflowException as error:
        return not is_absent(error)
    return True


def require(home: Home, reference: Reference) -> Version:
    if version := find(home, reference):
        return version
    raise CxrflowError(reference.absence())


def find_by_fingerprint(home: Home, name: str, fingerprint: str) -> Version | None:
    with connect(home) as client:
        found = map(Version.of, search_versions(client, name))
    equal = (version for version in found if version.tags.get("fingerprint") == fingerprint)
    return min(equal, key=lambda version: version.number, default=None)


def all_versions(home: Home) -> list[Version]:
    with connect(home) as client:
        # A search for versions leaves their aliases out.
        aliases = {model.name: model.aliases for model in _pages(client.search_registered_models)}
        found = [Version.of(version) for version in _pages(client.search_model_versions)]
    return [
        replace(version, aliases=tuple(a for a, to in aliases[version.name].items() if int(to) == version.number))
        for version in sorted(found, key=lambda version: (version.name, version.number))
        if version.is_ours and version.name in aliases
    ]


def search_versions(client: Any, name: str) -> list[Any]:
    """As MLflow has them, with their descriptions and without their aliases."""
    quoted = f'"{name}"' if "'" in name else f"'{name}'"  # A person may have named it in the UI.
    return list(_pages(partial(client.search_model_versions, f"name = {quoted}")))


def model_names(home: Home) -> list[str]:
    with connect(home) as client:
        return [model.name for model in _pages(client.search_registered_models)]


def _pages(search: Callable[..., Any]) -> Iterator[Any]:
    page = search()
    yield from page
    while page.token:
        page = search(page_token=page.token)
        yield from page
