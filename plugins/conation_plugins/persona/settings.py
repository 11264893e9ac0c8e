"""`plugins.persona` in the config, and `persona.yaml` in the language's folder."""

from __future__ import annotations

from typing import Annotated

from pydantic import Field

from conation.plugin import Settings
from conation.reading.gauge import Anchors

Chance = Annotated[float, Field(ge=0, lt=1)]


class PersonaPriors(Settings):
    """Set by hand. The first five are the chance that the next reply drifts, given one sure piece of evidence."""

    pressure: Chance = 0.1
    lapse: Chance = 0.2
    refusals: Chance = 0.1
    off_theme: Chance = 0.006
    distance: Chance = 0.0005
    grace_turns: int = Field(default=10, ge=0)
    """Turns after an anchoring that are no evidence by themselves."""
    evidence_kept: float = Field(default=0.8, ge=0, le=1)
    """The share of the evidence that is left after a message."""


class PersonaSettings(Settings):
    """`plugins.persona` in the config."""

    sensitivity: float = Field(default=1.0, ge=0, le=100)
    """Multiplies all evidence of drift."""
    max_error: float = Field(default=0.25, ge=0, le=1)
    """The highest chance that drift spoils an answer."""
    recovery: float = Field(default=0.9, ge=0, le=1)
    """The share of drift that reframing removes."""
    read_replies: bool = True
    """Whether the agent's replies are read for lapses."""
    priors: PersonaPriors = PersonaPriors()


class Reminder(Settings):
    """The sentences that re-anchor a reply. `{}` is where the facts go."""

    identity: str
    purpose: str
    values: str
    themes: str
    rule: str
    conversations: str
    goals: str
    talked: str
    successes: str
    reframes: str
    closing: str


class PersonaWording(Settings):
    reminder: Reminder
    introduction: str
    pushing: str
    messages: list[Anchors]
    replies: list[Anchors]
