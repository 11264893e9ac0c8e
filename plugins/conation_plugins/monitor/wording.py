"""Advice, reflections and statuses in words. The sentences are in the language's `monitor.yaml`."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from string import Formatter

import numpy as np
from pydantic import RootModel

from conation.errors import ConfigError, suggest
from conation.reading.language import Language
from conation_plugins.monitor.advice import Advice, Reflection
from conation_plugins.monitor.settings import ALERT, ASK_PERSON, BELIEFS, UNEXPLAINED, WAIT, Action

ENGLISH, FILE = Path(__file__).with_name("english"), "monitor.yaml"
LISTED = 3
CLOSE_NATS = 2.0
_UNITS = (("days", 86_400), ("hours", 3600), ("minutes", 60))


class _Templates(RootModel[dict[str, str]]):
    pass


def figure(value: float, digits: int = 3) -> str:
    """A reading as people write it."""
    if not 1e-6 <= abs(value) < 1e15:
        return f"{value:z.{digits}g}"
    return (
        f"{value:,.0f}"
        if abs(value) >= 10**digits
        else np.format_float_positional(value, digits, fractional=False, trim="-")
    )


def _blanks(sentence: str) -> set[tuple[str | None, ...]]:
    return {tuple(blank) for _, *blank in Formatter().parse(sentence) if blank[0] is not None}


class MonitorWords:
    """Puts the monitor's findings into sentences."""

    def __init__(
        self, language: Language, actions: Mapping[str, Action], calls_for: Mapping[str, str]
    ) -> None:
        english, own = (source.over(ENGLISH).load(FILE, _Templates).root for source in (Language(), language))
        for key, sentence in own.items():
            if key not in english:
                raise ConfigError(f"language: {FILE} has no use for {key!r}. {suggest(key, english)}")
            if sentence.count("{") != sentence.count("}") or not _blanks(sentence) <= _blanks(english[key]):
                raise ConfigError(
                    f"language: {FILE}: {key} is {sentence!r}. Use only the names in braces of {english[key]!r}."
                )
        self._sentences, self._actions, self._calls_for = english | own, actions, calls_for

    def say(self, key: str, **blanks: object) -> str:
        return self._sentences[key].format_map(blanks)

    def listing(self, items: Sequence[str]) -> str:
        some = ", ".join(items[:LISTED])
        return self.say("more", some=some, count=len(items) - LISTED) if len(items) > LISTED else some

    def duration(self, seconds: float) -> str:
        unit, size = next((pair for pair in _UNITS if seconds >= 2 * pair[1]), ("seconds", 1))
        return self.say(unit, count=f"{seconds / size:,.0f}")

    def rationale(self, advice: Advice, remarks: Sequence[str], *, inferred: bool) -> str:
        """Why this action. `inferred` says that it follows from the beliefs alone."""
        parts = []
        if advice.causes:
            parts.append(self.say("alarm", causes=self.listing([cause.detail for cause in advice.causes])))
            worst = advice.causes[0]
            if worst.value is not None and worst.usual is not None:
                digits = next(
                    (n for n in range(3, 15) if figure(worst.value, n) != figure(worst.usual, n)), 3
                )
                value, usual = figure(worst.value, digits), figure(worst.usual, digits)
                parts.append(self.say("reading", signal=worst.signal, value=value, usual=usual))
        if advice.hypothesis == UNEXPLAINED:
            parts.append(self.say("unexplained"))
        elif inferred or not advice.alarm or self._calls_for.get(advice.hypothesis) != WAIT:
            chance = f"{min(advice.probability, 0.99):.0%}"
            parts.append(self.say("likeliest", hypothesis=advice.hypothesis, chance=chance))
        if inferred and len(advice.efe) > 1:
            (_, least), (second, next_least), *_ = advice.efe.items()
            if next_least - least < CLOSE_NATS:
                parts.append(self.say("runner_up", action=second))
        return " ".join([*parts, *remarks])

    def disagreement(self, advice: Advice, choices: Mapping[str, str | None]) -> str:
        how = "lasting_conflict" if advice.escalated else "deadlock" if advice.deadlock else "disagree"
        votes = (self.say("vote", module=module, action=choice) for module, choice in choices.items())
        return self.say(how, votes=", ".join(votes))

    def drift(self, names: Sequence[str]) -> str:
        signals = [name for name in names if name != BELIEFS]
        parts = [self.say("drifting", signals=self.listing(signals))] if signals else []
        return " ".join(parts + [self.say("rethought")] * (BELIEFS in names))

    def reflection(self, found: Reflection) -> str:
        parts = [self.drift(found.drifting) or self.say("no_drift")]
        for key, names in (("dormant", found.dormant), ("returned", found.returned)):
            if declared := [name for name in names if name != UNEXPLAINED]:
                parts.append(self.say(key, hypotheses=self.listing(declared)))
        if found.rolled_back is not None:
            parts.append(self.say("rolled_back", episode=found.rolled_back))
        return " ".join(parts)

    def meaning(self, action: str) -> str:
        if (declared := self._actions.get(action)) and declared.text:
            return declared.text.rstrip(".") + "."
        return self.say(action if action in (WAIT, ALERT, ASK_PERSON) else "recommended", action=action)

    def advice(self, advice: Advice) -> str:
        return f"{self.meaning(advice.action)} {advice.rationale}".rstrip()

    def prompt(self, advice: Advice) -> str:
        facts = {
            "stream": advice.stream,
            "action": advice.action,
            "meaning": self.meaning(advice.action),
            "parameters": advice.parameters,
            "rationale": advice.rationale,
        }
        return f"{self.say('instruction')}\n\n{json.dumps(facts, ensure_ascii=False, default=str)}"
