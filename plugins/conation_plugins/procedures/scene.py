"""A conversation as routines see it: the calls that could be made at each point, and the signs for and against."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import islice, product
from typing import Any, Literal, NamedTuple

from conation.plugin import Event
from conation_plugins.procedures.sources import (
    SMALL,
    USER,
    WORD,
    Found,
    Source,
    Text,
    Tree,
    as_value,
    read,
    shape,
)

MAX_CANDIDATES = 64
"""Of one tool at one point. The latest values come first."""
MAX_ARGUMENTS = 6
PLAIN = 20
"""In a result of up to so many words, even a plain one tells that it was used."""
AGAIN = "called"
SENTENCE_END = re.compile(r"(?<=[.?!])\s")


class Part(NamedTuple):
    """Arguments that are found together, and where."""

    arguments: tuple[str, ...]
    sources: tuple[Source, ...]


class Candidate(NamedTuple):
    arguments: dict[str, str]
    signs: frozenset[str]
    origins: set[int]
    """The events that hold its values."""


Fate = Literal["used", "unused", "failed"]
Way = tuple[Part, ...]
"""How all the arguments of a call are filled."""
CallKey = tuple[str, frozenset[tuple[str, str]]]


def key_of(tool: str, arguments: Mapping[str, Any]) -> CallKey:
    return tool, frozenset((name, str(value)) for name, value in arguments.items() if value is not None)


@lru_cache(maxsize=4096)
def _stem(word: str) -> str:
    return word.removesuffix("s")[:5] if word.isalpha() else word


def stems(text: str) -> frozenset[str]:
    """Its words, cut short so that "cancel" and "cancellation" are one. Codes stay whole."""
    return frozenset(map(_stem, re.findall(r"[^\W_]+", text.casefold())))


class Scene:
    """`cues` are the words of the tools' and goals' names. `goals` has the task's goal at the last few messages."""

    def __init__(
        self, events: Sequence[Event], cues: Collection[str], goals: Sequence[str | None] = ()
    ) -> None:
        self.events, self._cues = events, frozenset(cues)
        self._asked = [index for index, event in enumerate(events) if event.role == "user"]
        self._goals = dict(zip(reversed(self._asked), reversed(goals), strict=False))
        self._sentences = {
            index: [stems(one) for one in SENTENCE_END.split(events[index].text)] for index in self._asked
        }
        self.keys = [key_of(event.name, event.arguments) for event in events]
        self._contents: dict[int, Text | Tree] = {}
        self._marks: dict[int, list[str]] = {}
        self._found: dict[tuple[int, Source], list[tuple[Found, frozenset[str], list[frozenset[str]]]]] = {}

    def content(self, index: int) -> Text | Tree:
        if index not in self._contents:
            event = self.events[index]
            self._contents[index] = read(event.text) if event.role == "tool" else Text(event.text)
        return self._contents[index]

    @cached_property
    def fates(self) -> dict[int, Fate]:
        """Of each early call. Its result was used if something new in it turns up in a later reply or wanted call."""
        events, found, later = self.events, dict[int, Fate](), set[str]()
        for index in range(len(events) - 1, -1, -1) if any(event.early for event in events) else ():
            event = events[index]
            if event.early:
                words = self.content(index).words
                known = " ".join(
                    [*(e.text for e in events if e.step < event.step), *map(str, event.arguments.values())]
                )
                repeated = (word for word in later.intersection(words) if len(word) > 2)
                # Any reply may have a plain word in it, such as "pending".
                is_used = any(
                    word not in known for word in repeated if shape(word) != "word" or len(words) <= PLAIN
                )
                is_verdict = 0 < len(words) <= SMALL and not any(map(str.isdigit, "".join(words)))
                found[index] = (
                    "failed" if not event.success else "used" if is_used or is_verdict else "unused"
                )
            if event.role != "user" and found.get(index) != "unused":
                later.update(WORD.findall(event.text if event.role == "assistant" else str(event.arguments)))
        return found

    def standing(self, end: int, arguments: Mapping[str, Any]) -> frozenset[str]:
        """The tools that have worked before a call, each with the marks of its latest verdict.

        One that had another value for the same argument does not count: a sign-in holds for its own account alone.
        """
        worked = [
            (index, event)
            for index, event in enumerate(self.events[:end])
            if event.role == "tool"
            and event.success
            and all(str(arguments.get(name, value)) == str(value) for name, value in event.arguments.items())
        ]
        latest = {event.name: event.step for _, event in worked}
        for index, event in worked:
            if index not in self._marks:
                self._marks[index] = [f"{event.name} {mark}" for mark in self.content(index).verdict()]
        return frozenset(latest).union(
            *(self._marks[at] for at, one in worked if one.step == latest[one.name])
        )

    def explain(self, end: int, arguments: Mapping[str, Any]) -> Way | None:
        """Where a call made at this point could have got its arguments, in as few parts as possible."""
        values = {name: as_value(value) for name, value in arguments.items() if value is not None}
        if None in values.values() or len(values) > MAX_ARGUMENTS:
            return None
        found: dict[tuple[str, ...], set[Source]] = {}
        for index, event in enumerate(self.events[:end] if values else ()):
            if event.role == "assistant" or not event.success:
                continue
            content = self.content(index)
            places = [(name, at) for name in values for at in islice(content.places(values[name] or ""), 4)]
            rows: list[tuple[tuple[str, ...], tuple[str, ...], object]]
            rows = [((name,), (at.path,), at.end) for name, at in places]
            for names, paths, last in islice(rows, 500):  # it grows as it is read
                found.setdefault(names, set()).add(Source(event.name, paths))
                rows += [
                    ((*names, name), (*paths, at.path), at.end)
                    for name, at in places
                    if at.start == last
                    and name not in names
                    and (isinstance(content, Text) or name > names[-1])
                ]
        left, parts = set(values), []
        for names in sorted(found, key=lambda names: (-len(names), names)):
            if left.issuperset(names):
                parts.append(Part(names, tuple(sorted(found[names]))))
                left -= set(names)
        return None if left else tuple(parts)

    def candidates(self, end: int, tool: str, way: Way) -> Iterator[Candidate]:
        """The calls that could be made at a point and have not been."""
        asked = [index for index in self._asked if index < end]
        if not asked:
            return
        sentences = [sentence for index in asked for sentence in self._sentences[index]]
        parts = [self._values(end, part, asked[-1], sentences) for part in way]
        if not all(parts):
            return
        events, done = self.events, set(self.keys[:end])
        earlier = [index for index in range(end) if events[index].name == tool]
        worked = [index for index in earlier if events[index].success]
        holding = {
            AGAIN: worked,
            "called this turn": worked and worked[-1] > asked[-1],
            "failed": earlier and not worked,
            f"follows {events[end - 1].name or 'a message'}": True,
            f"goal {self._goals.get(asked[-1])}": self._goals.get(asked[-1]),
        }
        common = {sign for sign, holds in holding.items() if holds}
        common |= {f"cue {word}" for sentence in sentences for word in sentence & self._cues}
        for chosen in islice(product(*parts), MAX_CANDIDATES):
            arguments = {
                name: value
                for part, (values, _, _) in zip(way, chosen, strict=True)
                for name, value in zip(part.arguments, values, strict=True)
            }
            if key_of(tool, arguments) not in done:
                origins = {index for _, _, index in chosen}
                is_one_source = len(chosen) > 1 and len(origins) == 1
                signs = common.union(*(signs for _, signs, _ in chosen), ["together"] * is_one_source)
                yield Candidate(arguments, frozenset(signs), origins)

    def _values(
        self, end: int, part: Part, turn: int, sentences: Sequence[frozenset[str]]
    ) -> list[tuple[tuple[str, ...], set[str], int]]:
        """A part's possible values, each with its signs and the latest event that holds it."""
        signs: dict[tuple[str, ...], set[str]] = {}
        latest: dict[tuple[str, ...], int] = {}
        said, now = frozenset[str]().union(*sentences), frozenset[str]().union(*self._sentences[turn])
        for index in range(end - 1, -1, -1):
            event = self.events[index]
            for source in part.sources if event.role != "assistant" and event.success else ():
                for found, words, labels in self._find(index, source) if source.tool == event.name else ():
                    latest.setdefault(found.values, index)
                    own = signs.setdefault(found.values, set())
                    kind = "said" if source.tool == USER else "returned"
                    own.update(
                        found.setting,
                        [f"from {source}", kind, f"{kind} {'now' if index >= turn else 'before'}"],
                    )
                    if source.tool != USER:
                        own.update(["named"] * (words <= said), ["named now"] * (words <= now))
                        for label in (label for label in labels if label & said):
                            own.update(["described"], ["described now"] * bool(label & now))
                            own.update(["described in full"] * (label <= said))
                            own.update(
                                f"cue beside {w}" for s in sentences if s & label for w in s & self._cues
                            )
        rivals = [
            sign for sign in ("said", "named", "described") if any(sign in own for own in signs.values())
        ]
        for values, own in signs.items():
            own.update([f"another {sign}" for sign in rivals if sign not in own])
            own.update(
                [f"one of {min(len(signs).bit_length(), 4)}"], ["passed over"] * (latest[values] < turn)
            )
        name = part.arguments[0]
        return [
            (values, {sign if sign.startswith("cue") else f"{name}: {sign}" for sign in own}, latest[values])
            for values, own in islice(signs.items(), MAX_CANDIDATES)
        ]

    def _is_of_another(self, index: int) -> bool:
        """A guess may bring the nearest match, which is somebody else's record. Nothing is built on that."""
        event, content = self.events[index], self.content(index)
        return event.early and any(
            stems(found.values[0]) != stems(str(value))
            for name, value in event.arguments.items()
            for found in content.find([f".{name}"])
        )

    def _find(self, index: int, source: Source) -> list[tuple[Found, frozenset[str], list[frozenset[str]]]]:
        if (index, source) not in self._found and self._is_of_another(index):
            self._found[index, source] = []
        if (index, source) not in self._found:
            self._found[index, source] = [
                (found, stems(" ".join(found.values)), [stems(one) for one in found.labels if len(one) > 3])
                for found in islice(self.content(index).find(source.paths), MAX_CANDIDATES)
            ]
        return self._found[index, source]
