"""Reads YAML as plain data, within limits."""

from __future__ import annotations

import re
from typing import Any, ClassVar

import yaml

from conation.errors import InputError
from conation.tables._text import FilePath, read_text, shown

MAX_CHARACTERS = 10_000_000
MAX_DEPTH = 64
MAX_VALUES = 1_000_000
_TOO_DEEP = f"the data is nested deeper than the limit of {MAX_DEPTH} levels. Flatten it."
_TOO_LARGE = (
    f"the data passes the limit of {MAX_VALUES:,} values or {MAX_CHARACTERS:,} characters. Make it smaller."
)
_UNSPLIT_KEY = re.compile(r"[a-z_]+:\u00a0")

_PLAIN_TYPES = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(?:0|[1-9][0-9]{0,30})",
    "float": r"[-+]?(?:(?:[0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=[eE]))(?:[eE][-+]?[0-9]+)?|\.(?:inf|Inf|INF))",
    "merge": r"<<",
}


class _YamlLoader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """The safe loader without YAML 1.1's surprises: no, 12:30, 007 and 2024-01-31 stay text."""

    yaml_implicit_resolvers: ClassVar = {
        None: [
            (f"tag:yaml.org,2002:{tag}", re.compile(rf"(?:{form})\Z")) for tag, form in _PLAIN_TYPES.items()
        ]
    }


def _refusal(place: Any, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem_mark=place.start_mark, problem=problem, note="")


def _check_written(text: str) -> None:
    """Refuse from the parser's events what would exhaust the stack or the memory while nodes are built."""
    depth = values = 0
    for event in yaml.parse(text, _YamlLoader):
        values += isinstance(event, yaml.NodeEvent)
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH or values > MAX_VALUES:
            raise _refusal(event, _TOO_DEEP if depth > MAX_DEPTH else _TOO_LARGE)


def _measure(
    node: yaml.Node, depth: int, known: dict[tuple[yaml.Node, int], tuple[int, int]]
) -> tuple[int, int]:
    """A node's values and characters with its aliases expanded. It refuses what PyYAML would let pass."""
    if isinstance(node, yaml.ScalarNode):
        if not node.style and _UNSPLIT_KEY.match(node.value):
            raise _refusal(node, "a no-break space follows the colon. Type a plain space, or quote the text.")
        return 1, len(node.value)
    if (node, depth) not in known:
        if depth >= MAX_DEPTH:
            raise _refusal(node, f"with aliases expanded, {_TOO_DEEP}")
        children = _keys_and_values(node) if isinstance(node, yaml.MappingNode) else node.value
        sizes = [_measure(child, depth + 1, known) for child in children]
        known[node, depth] = values, characters = 1 + sum(n for n, _ in sizes), sum(n for _, n in sizes)
        if values > MAX_VALUES or characters > MAX_CHARACTERS:
            raise _refusal(node, f"with aliases expanded, {_TOO_LARGE}")
    return known[node, depth]


def _keys_and_values(mapping: yaml.MappingNode) -> list[yaml.Node]:
    seen: dict[str, yaml.Node] = {}
    for key, _ in mapping.value:
        if isinstance(key, yaml.ScalarNode) and (first := seen.setdefault(key.value, key)) is not key:
            line = first.start_mark.line + 1
            raise _refusal(key, f"the key {shown(key.value)} is already on line {line}. Keep one of them.")
    return [node for pair in mapping.value for node in pair]


def _describe(error: yaml.MarkedYAMLError, text: str) -> str:
    mark = error.problem_mark or error.context_mark
    line, column = (mark.line, mark.column) if mark else (0, 0)
    where = f"line {line + 1}, column {column + 1}"
    if error.note is not None:  # one of ours, which has its fix
        return f"{where}: {error.problem}"
    source = "".join(text.split("\n")[line : line + 1])
    context = f"{error.context} from line {error.context_mark.line + 1}, " if error.context_mark else ""
    fix = "Check the indentation, and put quotes around text that holds ': ' or begins with a symbol."
    if "\t" in source[: column + 1]:
        fix = "Indent with spaces, not tabs."
    elif source.startswith("```"):
        fix = "Remove the lines of ```."
    elif (place := text.find(":\u00a0")) >= 0:
        number = text.count("\n", 0, place) + 1
        fix = f"Line {number} has a no-break space after its colon: type a plain space."
    return f"{where}: {context}{error.problem} in {shown(source.strip())}. {fix}"


def read_yaml(path: FilePath) -> Any:
    """The file's data, or None if it is empty. The words yes, no, on and off stay text."""
    text = read_text(path, limit=MAX_CHARACTERS)
    try:
        _check_written(text)
        loader = _YamlLoader(text)
        if (root := loader.get_single_node()) is None:
            return None
        _measure(root, 0, {})
        return loader.construct_document(root)
    except yaml.MarkedYAMLError as error:
        raise InputError(f"{path}, {_describe(error, text)}") from None
    except yaml.reader.ReaderError as error:
        character = chr(error.character)
        line = text.count("\n", 0, text.find(character)) + 1
        raise InputError(f"{path}, line {line}: YAML does not allow {character!r}. Remove it.") from None
    except (ValueError, LookupError, AttributeError) as error:  # how PyYAML fails on `!!int x` and its like
        raise InputError(f"{path}: a value does not fit its !! tag ({error}). Remove the tag.") from None
