"""The closed parts of a language, as its `wording.yaml` gives them."""

from __future__ import annotations

import re
from re import Pattern
from typing import Any

from pydantic import model_validator

from conation.plugin import Settings
from conation.reading.language import Language


class PickWords(Settings):
    places: list[list[str]]
    last: list[str]
    fillers: frozenset[str]
    negations: frozenset[str]
    reversals: frozenset[str]
    place: Pattern[str]
    numbered: Pattern[str]
    part_of_name: Pattern[str]
    agree: Pattern[str]
    agree_and_more: Pattern[str]
    opens_with_yes: Pattern[str]
    refuse: Pattern[str]
    denial: Pattern[str]
    forbids: Pattern[str]
    denied_reply: str
    every: Pattern[str]
    either: Pattern[str]
    unsure: Pattern[str]

    @model_validator(mode="before")
    @classmethod
    def _fill_in(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            raise ValueError(f"got {data!r}. Give the keys that the English file has here.")
        data = dict(data)
        for name in ("lead_in", "polite", "yes"):
            part = f"(?:{data.pop(name, '')})"
            data = {k: v.replace(f"{{{name}}}", part) if isinstance(v, str) else v for k, v in data.items()}
        return data


class Wording(Settings):
    dictionary: str | None = None
    clause_break: Pattern[str]
    further_request: Pattern[str]
    negation: Pattern[str]
    contrast: Pattern[str]
    refers_back: Pattern[str] = re.compile("$^")
    someone: Pattern[str] = re.compile("")
    hesitation: Pattern[str] = re.compile("$^")
    picks: PickWords

    @model_validator(mode="before")
    @classmethod
    def _ignore_case(cls, data: dict[str, Any]) -> dict[str, Any]:
        return {k: f"(?i){v}" if isinstance(v, str) and k != "dictionary" else v for k, v in data.items()}


def load_wording(language: Language) -> Wording:
    """A folder may replace the sentences and leave the wording in English, which then names nobody in them."""
    wording, texts = language.load("wording.yaml", Wording), language.lines("messages/person.txt")
    names_them = 2 * sum(wording.someone.search(text) is not None for text in texts) > len(texts)
    return wording if names_them else wording.model_copy(update={"someone": re.compile("")})
