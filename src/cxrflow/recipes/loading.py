"""Finding a recipe, and applying the command line's changes to it."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from cxrflow.errors import CxrflowError, UsageError
from cxrflow.recipes.schema import Gate, Recipe

MAX_BYTES = 64 * 1024
_BUILTIN = Path(__file__).with_name("builtin")
_TAGS: dict[str, type[yaml.Node]] = {
    **dict.fromkeys(("!!str", "!!int", "!!float", "!!bool", "!!null", "!!timestamp"), yaml.ScalarNode),
    "!!seq": yaml.SequenceNode,
    "!!map": yaml.MappingNode,
}


class _StrictLoader(yaml.SafeLoader):
    def construct_document(self, node: yaml.Node) -> Any:
        """Aliases of aliases can stand for gigabytes, so the document is measured as if it were written out."""
        size, waiting = 0, [node]
        while waiting:
            inner = waiting.pop()
            size += 1 + len(inner.value)
            if size > 2 * MAX_BYTES:
                raise _problem("its aliases stand for more than a recipe can hold", inner)
            if isinstance(inner, yaml.CollectionNode):
                waiting += chain.from_iterable(inner.value) if isinstance(inner, yaml.MappingNode) else inner.value
        return super().construct_document(node)

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        tag = node.tag.replace("tag:yaml.org,2002:", "!!")
        if not isinstance(node, _TAGS.get(tag, ())):
            raise _problem(f"a recipe cannot have the tag {tag[:60]} here", node)
        try:
            return super().construct_object(node, deep)
        except (LookupError, AttributeError, ValueError, OverflowError) as error:
            raise _problem(f"'{node.value[:60]}' is not a valid {tag.lstrip('!')}", node) from error

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """YAML lets the last of two equal keys win, which would drop a setting in silence."""
        seen = set()
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise _problem("a key is a name, not a list or a mapping", key)
            if key.value in seen:
                raise _problem(f"{key.value} is given twice", key)
            seen.add(key.value)
        return super().construct_mapping(node, deep)


def _problem(problem: str, node: yaml.Node) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)


def builtin_names() -> list[str]:
    return sorted(path.stem for path in _BUILTIN.glob("*.yaml"))


def locate(recipe: str) -> Path:
    if recipe in builtin_names():
        return _BUILTIN / f"{recipe}.yaml"
    if Path(recipe).is_file():
        return Path(recipe)
    raise CxrflowError(f"{recipe} is neither a file nor a built-in recipe ({', '.join(builtin_names())})")


def load_recipe(recipe: str | Recipe, sources: Sequence[str] = (), changes: Sequence[str] = ()) -> Recipe:
    """`sources` replace the recipe's training sources; each of `changes` is KEY=VALUE."""
    fields, origin = (_read(recipe), recipe) if isinstance(recipe, str) else (recipe.model_dump(), recipe.name)
    return changed(fields, origin, sources, changes)


def changed(fields: dict[str, Any], origin: str, sources: Sequence[str] = (), changes: Sequence[str] = ()) -> Recipe:
    if sources or any(change.strip().startswith("sources") for change in changes):
        fields["public_data"] = False  # What the recipe says of its own sources does not hold for these.
    for change in changes:
        _apply(fields, change)
    try:
        loaded = Recipe.model_validate(fields)
        if not sources:
            return loaded
        listed = {source.name: source.model_dump(exclude={"external", "optional"}) for source in loaded.sources}
        chosen = [listed.get(name, {"name": name}) for name in dict.fromkeys(sources)]
        external = [source for source in loaded.sources if source.external and source.name not in sources]
        return Recipe.model_validate({**loaded.model_dump(), "sources": [*chosen, *external]})
    except ValidationError as error:
        raise CxrflowError(f"recipe {origin}: {_describe(error)}") from error


def _read(recipe: str) -> dict[str, Any]:
    path = locate(recipe)
    if path.stat().st_size > MAX_BYTES:
        raise CxrflowError(f"{recipe} is over {MAX_BYTES // 1024} KiB, so it is not a recipe")
    fields = _parse(path.read_bytes(), recipe)
    if not isinstance(fields, dict):
        raise CxrflowError(f"{recipe} is not a recipe: `cxrflow recipes covid` prints one to start from")
    fields.setdefault("name", path.stem)
    if "extends" not in fields:
        return fields
    if (base := fields.pop("extends")) not in builtin_names():
        raise CxrflowError(f"recipe {recipe}: extends takes a built-in recipe ({', '.join(builtin_names())})")
    return dict(_merged(_read(base), fields))


def _merged(base: Any, changes: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: _merged(base.get(key), value) for key, value in changes.items()}


def _parse(text: bytes | str, origin: str) -> Any:
    try:
        return yaml.load(text, _StrictLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise CxrflowError(f"{origin}{line}: {error.problem}") from error
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise CxrflowError(f"{origin} is not readable YAML in UTF-8") from error


def _apply(fields: dict[str, Any], change: str) -> None:
    key, equals, value = change.partition("=")
    if not equals or not key.strip():
        raise UsageError(f"--set takes KEY=VALUE, such as train.epochs=15, not {change}")
    *parents, last = key.strip().split(".")
    section = fields
    for depth, parent in enumerate(parents):
        given = section.get(parent) or {}
        if not isinstance(given, dict):
            raise UsageError(f"--set {key}: {parent} has no keys, so set it as a whole")
        if parents[: depth + 1] == ["gate", "floors"] and parent not in section:
            given = Gate().floors  # Changing one of the default floors keeps the others.
        section[parent] = dict(given)
        section = section[parent]
    section[last] = _parse(value, f"--set {key}")


def _describe(error: ValidationError) -> str:
    problem = error.errors(include_input=False)[0]
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        return f"unknown key {key}"
    return f"{key}: {problem['msg']}" if key else problem["msg"].removeprefix("Value error, ")
