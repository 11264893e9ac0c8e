"""Where an argument's value comes from: a path in a tool's result, or the shape of some words in a text."""

from __future__ import annotations

import ast
import json
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice, pairwise
from typing import Any, NamedTuple

WORD = re.compile(r"\w+(?:[-.@+/']\w+)*")
FIELD = re.compile(r"[^\W\d]+\d?(?:[-_][^\W\d]+\d?)*")
MAX_WORDS, MAX_OBJECTS, MAX_DEPTH, MAX_VALUE = 1000, 500, 8, 100
"""What is read of one message or result, and the characters of the longest value that is passed on."""
MAX_LITERAL = 100_000
SMALL = 5
"""The most words or fields in a result that is taken for a verdict."""
FINE, MAX_FINE = "~", 16
"""Begins the mark of one detail of a result, which may be its verdict. Only so many details are marked."""
OUTCOME = re.compile(r"(?i)status|result|outcome|verif|auth|(?<![a-z_])code$")
SIGNS = "#$+@"
USER = ""
"""In place of a tool's name, for what the user wrote."""


class Source(NamedTuple):
    """Where some arguments of a look-up are found together: side by side in a text, or in one object."""

    tool: str
    """The tool whose result holds them, or `USER`."""
    paths: tuple[str, ...]
    """For each argument a path, such as `orders[].id`, or a shape, such as `<email>`."""

    def __str__(self) -> str:
        if self.paths[0].startswith("<"):
            return f"{' '.join(self.paths)} in {f'the result of {self.tool}' if self.tool else 'a message'}"
        return ", ".join(f"{self.tool}{path}" for path in self.paths)


class Place(NamedTuple):
    """Where one value stands. Values are together if one's `end` is the other's `start`."""

    path: str
    start: object
    end: object


class Found(NamedTuple):
    """Values that a source gives, and what stands around them."""

    values: tuple[str, ...]
    setting: tuple[str, ...]
    labels: tuple[str, ...] = ()
    """The texts beside them in a result, by which a user may name the item."""


def digest(text: str) -> str:
    """Stands for a word in what is stored."""
    return f"{zlib.crc32(text.encode(errors='replace')) & 0xFFFFF:05x}"


def shape(word: str) -> str:
    """What kind of word it is, with none of its letters or digits."""
    if "@" in word:
        return "email"
    if not any(map(str.isdigit, word)) and "_" not in word and not (word.isupper() and len(word) > 1):
        return "Word" if word[0].isupper() else "word"
    kind = "digits" if not any(map(str.isalpha, word)) else "CODE" if word.isupper() else "code"
    return kind + ("".join(sorted(set(re.findall(r"[\W_]", word)))) or f":{len(word)}")


class Text:
    """A message, or a result that is not JSON."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._matches = list(islice(WORD.finditer(text), MAX_WORDS))
        self.words = [match.group() for match in self._matches]

    @cached_property
    def _shapes(self) -> list[str]:
        return [shape(word) for word in self.words]

    def places(self, value: str) -> Iterator[Place]:
        """A sign before the first word, such as "#", belongs to the shape, since people leave it out."""
        words, core = WORD.findall(value), value.lstrip(SIGNS)
        if not words or core != " ".join(words):
            return
        path = f"<{value.removesuffix(core)}{' '.join(map(shape, words))}>"
        for start, word in enumerate(self.words):
            if word == words[0] and self.words[start : start + len(words)] == words:
                yield Place(path, start, start + len(words))

    def find(self, paths: Sequence[str]) -> Iterator[Found]:
        if not paths[0].startswith("<"):
            return
        parts = [path[1:-1].lstrip(SIGNS).split() for path in paths]
        signs = [path[1:-1].removesuffix(" ".join(part)) for path, part in zip(paths, parts, strict=True)]
        wanted = [one for part in parts for one in part]
        for start, first in enumerate(self._shapes):
            if first == wanted[0] and self._shapes[start : (end := start + len(wanted))] == wanted:
                gaps = [self._gap(index) for index in range(start, end + 1)]
                words = iter(self.words[start:end])
                values = (s + " ".join(next(words) for _ in p) for s, p in zip(signs, parts, strict=True))
                before, after = gaps[0] or self._kind(start - 1), gaps[-1] or self._kind(end)
                yield Found(
                    tuple(values), (f"after {before}", f"before {after}", *["broken"] * any(gaps[1:-1]))
                )

    def verdict(self) -> list[str]:
        """What sets a result, such as a sign-in's, apart from the tool's other ones.

        Words are taken in pairs, so that a "not" between them shows. Only a short result's capitalised ones count.
        """
        is_short = len(self.words) <= SMALL
        words = [
            word if word.replace("'", "").isalpha() and (is_short or not at or not word.istitle()) else "*"
            for at, word in enumerate(self.words[:MAX_FINE])
        ]
        fine = [FINE + digest(f"{one} {other}") for one, other in pairwise(["", *words])]
        return fine + ([digest("".join(words[:1])), f"{len(words)} words"] if is_short else [])

    def _kind(self, index: int) -> str:
        """Short words, such as "is", tell what stands beside them. Of others only the shape is kept."""
        word = self.words[index].lower()
        return digest(word) if len(word) <= 4 and word.replace("'", "").isalpha() else self._shapes[index]

    def _gap(self, index: int) -> str:
        """The punctuation before a word."""
        if not 0 < index < len(self.words):
            return "."
        return self._text[self._matches[index - 1].end() : self._matches[index].start()].strip(" *#")[:1]


class Tree:
    """A result in JSON."""

    def __init__(self, data: Any) -> None:
        self._objects: list[tuple[dict[str, str], tuple[str, ...]]] = []
        self._visit(data, "", (), 0)
        self._data = data

    def verdict(self) -> list[str]:
        """What sets a result, such as a sign-in's, apart from the tool's other ones."""
        leaves = list(islice(_leaves(self._data, "", 0), MAX_OBJECTS))
        fine = [
            FINE + digest(f"{path}={value}")
            for path, value in leaves
            if isinstance(value, bool)
            or (OUTCOME.search(path.rpartition(".")[2]) and re.fullmatch(r"\d{1,3}|\D+", str(value)))
            or (len(leaves) <= MAX_FINE and re.fullmatch(r"[a-z_ -]+|[A-Z_]+|None|[01]", str(value)))
        ][:MAX_FINE]
        if not isinstance(self._data, dict):
            return fine + ["filled"] * bool(self._data)
        is_small = len(self._data) <= SMALL
        marks = [
            digest(f"{key}={value if str(value).replace('_', '').isalpha() else bool(value)}")
            for key, value in self._data.items()
            if is_small or isinstance(value, bool)
        ]
        return fine + marks + [digest(" ".join(sorted(filter(self._data.get, self._data))))] * is_small

    @cached_property
    def words(self) -> list[str]:
        return [word for fields, _ in self._objects for v in fields.values() for word in WORD.findall(v)]

    def places(self, value: str) -> Iterator[Place]:
        for number, (fields, _) in enumerate(self._objects):
            yield from (Place(path, number, number) for path, held in fields.items() if held == value)

    def find(self, paths: Sequence[str]) -> Iterator[Found]:
        for fields, setting in self._objects:
            if all(path in fields for path in paths):
                labels = (value for path, value in fields.items() if path not in paths)
                yield Found(tuple(fields[path] for path in paths), setting, tuple(labels))

    def _visit(self, data: Any, path: str, setting: tuple[str, ...], depth: int) -> None:
        if depth > MAX_DEPTH or len(self._objects) >= MAX_OBJECTS:
            return
        if isinstance(data, list):
            for index, item in enumerate(data[:MAX_OBJECTS]):
                self._visit(item, f"{path}[]", _position(index, len(data)), depth + 1)
        elif isinstance(data, dict) and _is_table(data):
            for index, (key, item) in enumerate(data.items()):
                row = {"(key)": key} | (item if isinstance(item, dict) else {"(value)": item})
                self._visit_object(row, f"{path}.*", _position(index, len(data)), depth + 1)
        else:
            self._visit_object(data if isinstance(data, dict) else {"": data}, path, setting, depth)

    def _visit_object(self, data: dict[str, Any], path: str, setting: tuple[str, ...], depth: int) -> None:
        fields = {}
        for key, item in data.items():
            inner = f"{path}.{key if not key or FIELD.fullmatch(key.strip('()')) else '*'}".rstrip(".")
            if isinstance(item, list | dict):
                self._visit(item, inner, setting, depth + 1)
            elif (value := as_value(item)) is not None:
                fields[inner] = value
        self._objects.append((fields, setting))


def as_value(item: object) -> str | None:
    """A string or a whole number as text. Nothing else is passed on."""
    text = str(item) if type(item) in (str, int) else ""
    return text if 0 < len(text) <= MAX_VALUE else None


def read(result: str) -> Text | Tree:
    if result.lstrip()[:1] in ("{", "["):
        with suppress(ValueError, RecursionError):
            return Tree(json.loads(result))
        # As `str` gives a tool's dict.
        with suppress(ValueError, RecursionError, SyntaxError, TypeError, MemoryError):
            return Tree(json.loads(json.dumps(ast.literal_eval(result[:MAX_LITERAL]))))
    return Text(result)


def _leaves(data: Any, path: str, depth: int) -> Iterator[tuple[str, object]]:
    """The values that describe a whole result, and not one of its several items."""
    if isinstance(data, dict) and depth <= MAX_DEPTH and not _is_table(data):
        for key, item in data.items():
            yield from _leaves(item, f"{path}.{key}", depth + 1)
    elif isinstance(data, list) and depth <= MAX_DEPTH and len(data) == 1:
        yield from _leaves(data[0], path, depth + 1)
    elif not isinstance(data, list | dict):
        yield path, data


def _is_table(data: dict[str, Any]) -> bool:
    """Whether an object's keys are data, such as ids or titles, and not the names of fields."""
    return 2 * sum(not FIELD.fullmatch(key) or key.istitle() for key in data) > len(data) and (
        len({type(item) for item in data.values()}) == 1
    )


def _position(index: int, size: int) -> tuple[str, ...]:
    ends = ["first"] * (index == 0) + ["last"] * (index == size - 1)
    return (f"among {min(size.bit_length(), 5)}", *ends)
