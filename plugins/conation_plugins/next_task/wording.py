"""What a learner is told, as the language's `next_task.yaml` has it."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path

from pydantic import Field

from conation.config import Settings
from conation.reading.language import Language

ENGLISH = Path(__file__).with_name("english")


class LearnerWording(Settings):
    crisis_protocol: str = Field(pattern=r"\S", max_length=5000)
    rest: str
    nothing: str
    framing: dict[str, str]
    patterns: dict[str, str]
    contexts: dict[str, str]
    page: dict[str, str]


def load_wording(language: Language | None = None) -> LearnerWording:
    """A phrase that a translation leaves out is said in English."""
    english, own = (
        each.over(ENGLISH).load("next_task.yaml", LearnerWording)
        for each in (Language(), language or Language())
    )
    merged = {name: value | getattr(own, name) for name, value in english if isinstance(value, dict)}
    return own.model_copy(update=merged)


def fill(template: str, **values: object) -> str:
    return template.format_map(defaultdict(str, values))


def spoken(name: str) -> str:
    """An axis, a flag or a rule as it is written in a sentence."""
    return name.replace("_", " ")


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'s' * (round(count) != 1)}"
