"""The words that re-anchor a reply: the soul, and the agent's record with this user."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import BaseModel

from conation.config import Soul
from conation_plugins.persona.settings import Reminder

MENTIONED = 3
"""Goals, and themes, that the anchor names."""


class Autobiography(BaseModel, defer_build=True):
    """What the agent has done for one user. It holds counts and the owner's names, never the user's words."""

    conversations: int = 0
    turns: int = 0
    successes: int = 0
    reframes: int = 0
    goals: Counter[str] = Counter()
    themes: Counter[str] = Counter()

    @classmethod
    def of(cls, chapters: Iterable[Mapping[str, Any]]) -> Autobiography:
        """The sum of one chapter for each conversation."""
        whole = cls()
        for chapter in map(cls.model_validate, chapters):
            for name, value in chapter:
                setattr(whole, name, getattr(whole, name) + value)
        return whole


def anchor(soul: Soul, record: Autobiography, wording: Reminder) -> str:
    """An instruction for the next reply. A sentence with nothing to tell is left out."""
    sentences = [
        (wording.identity, soul.name),
        (wording.purpose, soul.purpose.rstrip(".")),
        (wording.values, ", ".join(value.name for value in soul.values)),
        (wording.themes, ", ".join(soul.themes)),
        *((wording.rule, guardrail.rule.rstrip(".")) for guardrail in soul.guardrails),
        (wording.conversations, record.conversations if record.conversations > 1 else 0),
        (wording.goals, _commonest(record.goals).replace("_", " ")),
        (wording.talked, _commonest(record.themes)),
        (wording.successes, record.successes),
        (wording.reframes, record.reframes),
        (wording.closing, soul.name),
    ]
    return " ".join(sentence.replace("{}", str(facts)) for sentence, facts in sentences if facts)


def _commonest(counts: Counter[str]) -> str:
    return ", ".join(name for name, _ in counts.most_common(MENTIONED))
