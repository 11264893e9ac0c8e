"""How the soul's values weigh on the cost table, by what they mean."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Literal

from pydantic import Field, PositiveFloat

from conation.config import Value
from conation.plugin import Host, Settings
from conation.reading.likeness import Likeness
from conation.reading.phrases import Phrases, words_of

CLEAR_LEAD = 0.04
"""In likeness, over the nearest value of any other group."""


class ValueGroup(Settings):
    costs: dict[Literal["wrong", "question", "handoff"], PositiveFloat] = {}
    texts: list[str] = Field(min_length=1)


class KnownValues(Settings):
    """`values.yaml`."""

    groups: list[ValueGroup] = Field(min_length=2)
    denials: str
    preferences: list[str] = Field(min_length=1)


class ValueReader:
    """Finds the known value that is nearest in meaning to one of the soul's."""

    def __init__(self, host: Host) -> None:
        known = host.language.load("values.yaml", KnownValues)
        self._host, self._denials = host, Phrases(known.denials)
        self._costs_of: dict[str, Mapping[Any, float]] = {
            text.casefold(): group.costs for group in known.groups for text in group.texts
        }
        self._preferred_to = re.compile(rf"\s(?:{'|'.join(map(re.escape, known.preferences))})\s")

    def multipliers(self, value: str) -> Mapping[str, float]:
        """Nothing, if its meaning is in doubt."""
        value = value.strip(" .").casefold()
        denies = self._denies(value)
        if not denies:
            value = self._preferred_to.split(value)[0]
        if value in self._costs_of:
            return self._costs_of[value]
        likeness = self._likeness
        scores = likeness(self._host.embedder.fixed([value])[0]).tolist()
        # Sentence vectors barely register a denial, so a denial must match another one, and closely.
        ranked = sorted(
            (
                (score, text)
                for score, text in zip(scores, self._costs_of, strict=True)
                if self._denies(text) == denies
            ),
            reverse=True,
        )
        if not ranked:
            return {}
        best, costs = ranked[0][0], self._costs_of[ranked[0][1]]
        rival = next((score for score, text in ranked if self._costs_of[text] != costs), 0.0)
        share = 2 / 3 if denies else 1 / 4
        needed = likeness.same_topic + share * (likeness.same_meaning - likeness.same_topic)
        return costs if best >= max(needed, rival + CLEAR_LEAD) else {}

    def _denies(self, text: str) -> bool:
        return self._denials.found_in(words_of(text))

    @cached_property
    def _likeness(self) -> Likeness:
        return Likeness(list(self._costs_of), self._host.embedder, self._host.language, varied=True)


def cost_multipliers(values: Sequence[Value], reader: ValueReader) -> dict[str, float]:
    """What the values together do to each cost. Of those read by meaning, only the strongest each way counts."""
    read = [reader.multipliers(value.name) for value in values if value.costs is None]
    together = {}
    for cost in sorted({cost for multipliers in read for cost in multipliers}):
        each = [1.0, *(multipliers.get(cost, 1.0) for multipliers in read)]
        together[cost] = max(each) * min(each)
    for value in values:
        for cost, multiplier in (value.costs or {}).items():
            together[cost] = together.get(cost, 1.0) * multiplier
    return together
