"""The keys under `plugins.monitor`."""

from __future__ import annotations

from collections import Counter
from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, Tag, model_validator

from conation.config import Settings
from conation.voting.arbiter import Rules

WAIT, ALERT, ASK_PERSON = "wait", "alert", "ask_person"
NORMAL, UNEXPLAINED = "normal", "unexplained"
BELIEFS = "beliefs"
MAX_SIGNALS = 500
LARGEST_READING = 1e50

Name = Annotated[str, Field(min_length=1, max_length=200)]
Cost = Annotated[float, Field(ge=0, le=1e6)]
Condition = Literal["normal", "high", "low", "erratic", "stuck", "silent", "any"]


class Around(Settings):
    """A reading expected near a value, in the signal's own unit."""

    mean: float = Field(ge=-LARGEST_READING, le=LARGEST_READING)
    sd: float = Field(ge=1e-30, le=LARGEST_READING)


Expectation = Annotated[
    Annotated[Condition, Tag("condition")] | Annotated[Around, Tag("value")],
    Discriminator(lambda given: "value" if isinstance(given, dict | Around) else "condition"),
]


class Hypothesis(Settings):
    """One account of what is going on."""

    name: Name
    expects: dict[Name, Expectation] = {}
    """What each signal does if it is true. A signal that is not listed is expected to be normal."""
    examples: list[str] = []
    """Texts like those that would arrive if it is true."""
    action: Name = WAIT
    """What it calls for."""
    prior: float = Field(default=1.0, gt=0, le=1e12)
    """Its starting weight, relative to the others."""
    leads_to: dict[Name, Annotated[float, Field(ge=0, le=1)]] = {}
    """The chance, at each step of the horizon, that it turns into each other hypothesis if nothing is done."""

    @model_validator(mode="after")
    def _check_chances(self) -> Self:
        if (total := sum(self.leads_to.values())) > 1 + 1e-9:
            raise ValueError(f"leads_to: the chances add up to {total:g}. Keep them within 1.")
        return self


class Action(Settings):
    """Something to recommend. One that a hypothesis calls for needs no entry of its own."""

    name: Name
    cost: Cost = 0.0
    """Of doing it, whatever is true."""
    costs: dict[Name, Cost] = {}
    """Further cost under each hypothesis. Unless listed: 0 if that one calls for it, else `costs.wrong`."""
    reveals: float = Field(default=0.0, ge=0, le=1)
    """The chance that it shows which hypothesis is true."""
    parameters: dict[str, Any] = {}
    """Passed on in the advice."""
    text: str | None = None
    """The advice in words, such as "Open the inlet valve"."""


class HardLimit(Settings):
    """Bounds that hold from a stream's first row, whatever is learned."""

    min: float | None = Field(default=None, ge=-LARGEST_READING, le=LARGEST_READING)
    max: float | None = Field(default=None, ge=-LARGEST_READING, le=LARGEST_READING)
    action: Name | None = None
    """What a breach calls for, whatever the beliefs and votes. Without it, a breach is at least an alert."""

    @model_validator(mode="after")
    def _check_bounds(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("it has no bound. Give min, max or both.")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"min is {self.min:g}, which is above max, {self.max:g}. Swap them.")
        return self

    def excludes(self, readings: Any) -> Any:
        """For a reading, or each of an array of them. A gap is within bounds."""
        return (self.min is not None and readings < self.min) | (self.max is not None and readings > self.max)


class MonitorSettings(Settings):
    """Every stream of an engine shares these."""

    baseline_rows: int = Field(default=200, ge=10, le=100_000)
    """How many of a stream's first rows of numbers are taken as normal."""
    threshold: float = Field(default=3.0, gt=0, le=1e6)
    """The deviation, in tolerances, that raises an alarm."""
    limits: dict[Name, HardLimit] = Field(default={}, max_length=MAX_SIGNALS)
    may_drift: list[Name] = Field(default=[], max_length=MAX_SIGNALS)
    """Signals that may move any distance from their baseline, if they do so slowly."""
    glitch_rows: int = Field(default=2, ge=0, le=100)
    """How many wild readings of a signal are set aside before it is believed."""
    silent_after: Annotated[float, Field(gt=0, le=1e10)] | Literal["auto", "never"] = "auto"
    """Seconds without an observation after which a stream is in alarm."""
    horizon: int = Field(default=1, ge=1, le=1000)
    """The steps over which an action's costs are counted."""
    hypotheses: list[Hypothesis] = Field(default=[], max_length=10_000)
    actions: list[Action] = Field(default=[], max_length=1000)
    surprise_weight: float = Field(default=1.2, ge=0, le=100)
    """λ in P ∝ P_old·exp(−λ·surprise + α·success)."""
    success_weight: float = Field(default=0.5, ge=0, le=100)
    """α."""
    smoothing: float = Field(default=1e-6, ge=1e-100, le=1e-2)
    spike: float = Field(default=8.0, gt=0)
    """The surprise, in nats, that starts a reflection."""
    reflect_every: int = Field(default=1000, ge=1)
    """Rows between scheduled reflections."""
    reflect_after: float | None = Field(default=None, gt=0)
    """If set, a reflection is also due when the observations' time has moved on by this many seconds."""
    drift: float = Field(default=0.5, gt=0)
    """The change in replayed surprise, in nats, that is flagged."""
    episodes: int = Field(default=1000, ge=100, le=20_000)
    """How many each stream keeps."""
    arbitration: Rules = Field(default_factory=Rules)
    on_deadlock: Literal["wait", "ask_person"] = "ask_person"
    chat_streams: list[Name] = []
    """Streams whose standing advice the chat agent's replies take into account, for every user."""

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        for key in ("hypotheses", "actions"):
            for name, count in Counter(item.name for item in getattr(self, key)).most_common(1):
                if count > 1:
                    raise ValueError(f"{key}: {name!r} appears {count} times. Give each its own name.")
        return self
