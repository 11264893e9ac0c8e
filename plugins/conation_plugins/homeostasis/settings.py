"""`plugins.homeostasis` in the config."""

from __future__ import annotations

from typing import Annotated

from pydantic import Field

from conation.plugin import Settings

Signed = Annotated[float, Field(ge=-1, le=1)]


class Impulse(Settings):
    """How far one event moves affect, as a share of the way to 1 or −1, and how much load it adds."""

    valence: Signed = 0.0
    arousal: Signed = 0.0
    dominance: Signed = 0.0
    load: Signed = 0.0


class HomeostasisPriors(Settings):
    """Set by hand, and fitted on nothing."""

    success: Impulse = Impulse(valence=0.2, arousal=-0.1, dominance=0.2, load=-0.02)
    """Good feedback."""
    failure: Impulse = Impulse(valence=-0.3, dominance=-0.4, load=0.15)
    """Bad feedback."""
    rejection: Impulse = Impulse(valence=-0.1, dominance=-0.3, load=0.02)
    """The user refuses an answer, or says that it did not work."""
    refusals: Impulse = Impulse(valence=-0.1, dominance=-0.2, load=0.05)
    """A guardrail stops a reply or a tool call."""
    tool_failures: Impulse = Impulse(valence=-0.1, dominance=-0.2, load=0.05)
    nothing_found: Impulse = Impulse(valence=-0.05, dominance=-0.1, load=0.02)
    frustration: Impulse = Impulse(dominance=-0.5, load=0.12)
    urgency: Impulse = Impulse(arousal=0.7)
    question: Impulse = Impulse(dominance=-0.05, load=0.02)
    """The agent has had to ask."""
    new_goal: Impulse = Impulse(load=0.04)
    load_kept: float = Field(default=0.96, ge=0, le=1)
    """The share of these events' load that is left after a message."""
    full_context_load: float = Field(default=0.7, ge=0, le=10)
    """The load of a whole token budget, so that reflection pays shortly before the budget is spent."""


class HomeostasisSettings(Settings):
    """`plugins.homeostasis` in the config."""

    appraise: bool = True
    """Whether the tone of messages moves affect. Outcomes, and values that the host sets, always do."""
    sensitivity: float = Field(default=0.5, ge=0, le=1)
    """How much of a message's affect the agent takes on."""
    half_life_turns: float = Field(default=2.0, gt=0)
    """Messages after which affect is halfway back to its setpoints."""
    half_life_seconds: float = Field(default=900.0, gt=0)
    """The same in time, for affect and for the load that does not come from the context's length."""
    max_error: float = Field(default=0.15, ge=0, le=1)
    """The chance that full load spoils an answer."""
    gentle_below: Signed = -0.35
    """The valence under which the reply is told to be gentle."""
    priors: HomeostasisPriors = HomeostasisPriors()
