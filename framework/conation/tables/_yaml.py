"""Reads YAML as plain data, within limits."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any, ClassVar

import yaml

from conation.errors import InputError
from conation.tables._text import FilePath, read_text, shown

MAX_CHARACTERS = 10_000_000
MAX_DEPTH = 64
MAX_VALUES = 1_000_000

_PLAIN_TYPES = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(?:0|[1-9][0-9]{0,30})",
    "float": r"[-+]?(?:(?:[0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=[eE]))(?:[eE][-+]?[0-9]+)?|\.(?:inf|Inf|INF))",
    "merge": r"<<",
}


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """The safe loader without YAML 1.1's surprises: no, 12:30, 007 and 2024-01-31 stay text."""

    yaml_implicit_resolvers: ClassVar = {
        None: [
            (f"tag:yaml.org,2002:{tag}", re.compile(rf"(?:{form})\Z")) for tag, form in _PLAIN_TYPES.items()
        ]
    }


@dataclass(slots=True)
class _Extent:
    """How large a value is once its aliases are expanded."""

    values: int = 1
    characters: int = 0
    depth: int = 0


@dataclass(slots=True)
class _OpenCollection:
    anchor: str | None
    key_lines: dict[str, int] | None
    """Where each key of a mapping stands; None for a list."""
    children: int = 0
    extent: _Extent = field(default_factory=_Extent)


def _refusal(event: Any, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem_mark=event.start_mark, problem=problem, note="")


def _note_key(parent: _OpenCollection, event: Any) -> None:
    if parent.key_lines is None or parent.children % 2:
        return
    if event.value in parent.key_lines:
        first = parent.key_lines[event.value]
        raise _refusal(event, f"the key {shown(event.value)} is already on line {first}. Keep one of them.")
    parent.key_lines[event.value] = event.start_mark.line + 1


def _check_shape(text: str) -> None:
    """Refuse repeated keys and oversized data from the parser's events, before anything is built."""
    stack = [_OpenCollection(None, None)]
    anchors: dict[str | None, _Extent] = {}
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            stack.append(
                _OpenCollection(event.anchor, {} if isinstance(event, yaml.MappingStartEvent) else None)
            )
            if len(stack) - 1 > MAX_DEPTH:
                raise _refusal(event, f"nested deeper than the limit of {MAX_DEPTH} levels. Flatten it.")
            continue
        if isinstance(event, yaml.CollectionEndEvent):
            closed = stack.pop()
            extent = anchors[closed.anchor] = closed.extent
        elif isinstance(event, yaml.ScalarEvent):
            _note_key(stack[-1], event)
            extent = anchors[event.anchor] = _Extent(characters=len(event.value))
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise _refusal(
                    event, f"*{event.anchor} names no finished anchor. Define it above, or quote it."
                )
            extent = anchors[event.anchor]
        else:
            continue
        stack[-1].children += 1
        total = stack[-1].extent
        total.values += extent.values
        total.characters += extent.characters
        total.depth = max(total.depth, extent.depth + 1)
        if total.values > MAX_VALUES or total.characters > MAX_CHARACTERS or extent.depth > MAX_DEPTH:
            raise _refusal(
                event,
                f"with aliases expanded, the data passes the limit of {MAX_VALUES:,} values, "
                f"{MAX_CHARACTERS:,} characters or {MAX_DEPTH} levels. Make it smaller.",
            )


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
        _check_shape(text)
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        raise InputError(f"{path}, {_describe(error, text)}") from None
    except yaml.reader.ReaderError as error:
        character = chr(error.character)
        line = text.count("\n", 0, text.find(character)) + 1
        raise InputError(f"{path}, line {line}: YAML does not allow {character!r}. Remove it.") from None
    except (ValueError, LookupError, AttributeError) as error:  # how PyYAML fails on `!!int x` and its like
        raise InputError(f"{path}: a value does not fit its !! tag ({error}). Remove the tag.") from None
