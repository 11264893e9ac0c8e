"""What goes into the monitor, and what comes out."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, AliasChoices, BaseModel, ConfigDict, Field, model_validator

from conation.voting.arbiter import Vote
from conation_plugins.monitor.settings import LARGEST_READING, MAX_SIGNALS, Name

Trigger = Literal["surprise", "deadlock", "conflict", "schedule", "outcome", "request"]


def _within_range(value: float) -> float | None:
    if abs(value) > LARGEST_READING:
        raise ValueError(f"{value} is beyond ±{LARGEST_READING:g}. Send null for a gap.")
    return None if value != value else value


Measurement = Annotated[float, AfterValidator(_within_range)] | None


class Reading(BaseModel):
    """One observation: numbers, text or both."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, defer_build=True)

    values: dict[Name, Measurement] = Field(default={}, max_length=MAX_SIGNALS)
    """A signal that is left out, null or NaN is a gap."""
    text: str | None = Field(default=None, max_length=100_000)
    at: datetime | None = Field(default=None, validation_alias=AliasChoices("at", "timestamp"))
    """When it was measured; in UTC if it has no offset. The default is now."""
    id: Name | None = None
    """Marks a resend. Without one, a resend is known by having the same `at`, values and text."""

    @model_validator(mode="after")
    def _check_content(self) -> Self:
        if not (self.values or (self.text and self.text.strip())):
            raise ValueError("it has no values and no text. Give either.")
        return self


def seconds(time: datetime) -> float:
    """Since the epoch. A time with no offset is in UTC, whatever the machine's zone."""
    return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()


@dataclass(frozen=True, slots=True)
class Cause:
    """A signal that is outside its envelope."""

    signal: str
    kind: Literal["high", "low", "erratic", "stuck"]
    deviation: float
    """In tolerances."""
    detail: str
    """Such as "flow is low" or "flow no longer follows pressure"."""


@dataclass(frozen=True, slots=True)
class Precedent:
    """A past episode like the present."""

    episode: int
    at: float
    similarity: float
    action: str
    remedy: str | None
    """The action that proved right, if known."""
    text: str | None


@dataclass(frozen=True, slots=True)
class Reflection:
    """What a reflection found and did."""

    trigger: Trigger
    row: int
    revoted: int
    changed: int
    """Episodes whose verdict the revote changed."""
    dormant: list[str]
    returned: list[str]
    """With `dormant`, the hypotheses that have changed side since the last reflection."""
    weights: dict[str, float]
    replayed: int
    drift: float
    """How much the surprise of the replayed episodes has changed, in nats."""
    drifting: list[str]
    """The signals whose drift is flagged; "beliefs" if the hypotheses now read the past differently."""
    rolled_back: int | None = None
    """The episode whose belief update was undone."""


@dataclass(slots=True)
class Advice:
    """What the monitor makes of one observation."""

    stream: str
    row: int
    """Counts the stream's observations, from 1."""
    at: float
    """Seconds since the epoch."""
    action: str
    changed: bool
    """Whether this is news for the handlers: another action than before, or the same for a new signal."""
    hypothesis: str
    probability: float
    alarm: bool
    score: float
    """The largest deviation, in tolerances."""
    causes: list[Cause]
    surprise: float
    """In nats, under the beliefs held before this observation."""
    outlier: bool
    """Whether this observation alone is unlike the normal ones. It takes more than one to raise an alarm."""
    learning: bool
    """True during the baseline, when there are no alarms."""
    late: bool
    episode: int = 0
    """What to pass to `outcome` and `rollback`: the episode in which this advice was first given."""
    deadlock: bool = False
    escalated: bool = False
    settled: bool = False
    """The action is the one that an outcome gave for this same incident."""
    duplicate: bool = False
    """A resend, which was not counted. The other fields repeat the stream's latest advice."""
    rationale: str = ""
    parameters: dict[str, Any] = field(default_factory=dict)
    beliefs: dict[str, float] = field(default_factory=dict)
    """The five most probable hypotheses that are not dormant."""
    efe: dict[str, float] = field(default_factory=dict)
    """G of the five best actions, in nats."""
    votes: dict[str, Vote] = field(default_factory=dict)
    similar: list[Precedent] = field(default_factory=list)
    reflection: Reflection | None = None
    failures: list[str] = field(default_factory=list)
    """Handlers, modules and hypotheses' own functions that raised."""


@dataclass(frozen=True, slots=True)
class Status:
    """Where a stream stands."""

    stream: str
    rows: int
    learning: bool
    signals: list[str]
    unwatched: list[str]
    """Signals that the baseline held too little of. They raise no alarm until `relearn`."""
    missing: list[str]
    """Signals that a hypothesis expects something of, and that have never arrived."""
    beliefs: dict[str, float]
    dormant: list[str]
    weights: dict[str, float]
    episodes: dict[str, int]
    """How many are committed, held and archived."""
    advice: Advice | None
    reflection: Reflection | None
