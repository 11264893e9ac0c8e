"""Who the agent is, what it values and what it must never do."""

from __future__ import annotations

import re
from typing import Annotated, Literal

from pydantic import PositiveFloat

from conation.config.base import Settings, named_by


class Value(Settings):
    """Something that the agent cares about. It shapes the replies and may weigh on the costs."""

    name: str
    """A word or a phrase, such as `accuracy`."""
    costs: dict[Literal["wrong", "question", "handoff"], PositiveFloat] | None = None
    """Multipliers on `wrong`, `question` and `handoff`. Left out, they follow from the name's meaning."""


class Guardrail(Settings):
    """A rule that the model is told, with the checks that enforce it."""

    rule: str
    """What the model is told."""
    phrases: list[str] = []
    """Refused in replies and tool arguments, in any letter case."""
    patterns: list[re.Pattern[str]] = []
    """Regular expressions refused in replies and tool arguments."""
    examples: list[str] = []
    """Sentences that break the rule. A reply with a sentence close in meaning is refused."""
    tools: list[str] = []
    """Tools that are never called."""
    goals: list[str] = []
    """Goals that are never answered."""


class Soul(Settings):
    """The agent's identity."""

    name: str = "Assistant"
    """What the agent calls itself."""
    purpose: str = ""
    """What it is for, in a sentence addressed to it."""
    values: list[Annotated[Value, named_by("name", Value)]] = []
    """What it cares about. Values shape the replies, and some change the costs."""
    themes: list[str] = []
    """What its story is about."""
    guardrails: list[Annotated[Guardrail, named_by("rule", Guardrail)]] = []
    """What it must never say or do."""
