"""Who the agent is, what it values and what it must never do."""

from __future__ import annotations

import re
from typing import Annotated, Literal

from pydantic import PositiveFloat

from conation.config.base import Settings, named_by


class Value(Settings):
    """Something that the agent cares about. It shapes the replies and may weigh on the costs."""

    name: str
    costs: dict[Literal["wrong", "question", "handoff"], PositiveFloat] | None = None
    """Multipliers on the cost table. Well-known names, such as `accuracy`, have their own."""


class Guardrail(Settings):
    """A rule that the model is told, with the checks that enforce it."""

    rule: str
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
    purpose: str = ""
    values: list[Annotated[Value, named_by("name", Value)]] = []
    themes: list[str] = []
    guardrails: list[Annotated[Guardrail, named_by("rule", Guardrail)]] = []
