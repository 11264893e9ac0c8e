"""What goes into the monitor, and what comes out."""

from __future__ import annotations

from copy import deepcopy
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, AliasChoices, BaseModel, ConfigDict, Field, model_validator

from conation.voting.arbiter import Vote as Vote
from conation_plugins.monitor.settings import LARGEST_READING, MAX_SIGNALS, Name

Trigger = Literal["surprise", "deadlock", "conflict", "schedule", "outcome", "request"]
Notice = Literal["silence", "drift", "handler"]


def _within_range(value: float) -> float | None:
    if abs(value) > LARGEST_READING:
        raise ValueError(f"{value} is beyond ±{LARGEST_READING:g}. Send null for a gap.")
    return None if value != value else value


Measurement = Annotated[float, AfterValidator(_within_range)] | None


class Sample(BaseModel):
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
    """A signal that is outside its envelope or its limits, or gives no readings."""

    signal: str
    kind: Literal["high", "low", "erratic", "stuck", "silent"]
    deviation: float
    """In tolerances. It is 0 for a hard limit and for silence."""
    detail: str
    """Such as "flow is low" or "flow no longer follows pressure"."""
    value: float | None = None
    usual: float | None = None
    """The signal's mean in the baseline."""
    limit: float | None = None
    """The hard limit that `value` is beyond."""

    @property
    def key(self) -> str:
        """What makes it news, if it was not there before."""
        mark = "/limit" if self.limit is not None else "/silent" if self.kind == "silent" else ""
        return self.signal + mark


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

    summary: str = field(default="", kw_only=True)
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

    def __str__(self) -> str:
        return self.summary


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
    """Whether this is news for the handlers: another action, or the same for a new or worse cause."""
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
    severity: int = 0
    """0 without an alarm and 1 when one begins. It rises by one each time that a signal's departure doubles."""
    notice: Notice | None = None
    """Set when this comes of no observation: it tells of a silence, a drift or a handler that keeps failing."""

    def copy(self, **changes: Any) -> Advice:
        """One whose lists and maps are its own, without the failures. A deep copy took a third of `observe`."""
        own: dict[str, Any] = {
            name: getattr(self, name).copy() for name in ("causes", "beliefs", "efe", "votes", "similar")
        }
        own.update(parameters=deepcopy(self.parameters), failures=[])
        return replace(self, **own | changes)


@dataclass(frozen=True, slots=True)
class HandlerFailure:
    """A call that raised. It is listed until that handler succeeds with that action."""

    handler: str
    key: str
    """Tells handlers of one name apart."""
    action: str
    row: int
    error: str
    attempts: int
    at: float
    retrying: bool = False
    """False once other advice has replaced this."""


@dataclass(slots=True)
class Alarm:
    """One alarm, from its first row to the first row without it."""

    row: int
    at: float
    ended_row: int | None = None
    ended: float | None = None
    causes: dict[str, str] = field(default_factory=dict)
    """In words, by signal."""
    hypothesis: str = ""
    action: str = ""
    severity: int = 1
    silence: str = ""
    """Set if nothing arrived, in words. Its times are then the engine's."""


@dataclass(frozen=True, slots=True)
class SignalTrack:
    """One signal's readings."""

    signal: str
    values: list[float | None]
    usual: float | None
    min: float | None
    max: float | None


@dataclass(frozen=True, slots=True)
class Timeline:
    """A stream's past."""

    rows: list[int]
    times: list[float]
    tracks: list[SignalTrack]
    alarms: list[Alarm]


@dataclass(frozen=True, slots=True)
class Experiment:
    """One more reading of a signal."""

    stream: str
    signal: str
    information: float
    """What it is expected to tell of which hypothesis is true, in nats."""


@dataclass(frozen=True, slots=True)
class Status:
    """Where a stream stands."""

    summary: str = field(default="", kw_only=True)
    stream: str
    rows: int
    learning: bool
    signals: list[str]
    unwatched: list[str]
    """Signals that the baseline held too little of. They raise no alarm until `relearn`."""
    missing: list[str]
    """Signals that have stopped giving readings, or that were expected or named and never gave one."""
    beliefs: dict[str, float]
    dormant: list[str]
    weights: dict[str, float]
    episodes: dict[str, int]
    """How many are committed, held and archived."""
    advice: Advice | None
    reflection: Reflection | None
    silent: bool = False
    """Whether observations have stopped coming."""
    failures: list[HandlerFailure] = field(default_factory=list)

    def __str__(self) -> str:
        return self.summary


@dataclass(frozen=True, slots=True)
class StreamSummary:
    """One line of a list of streams."""

    stream: str
    summary: str
    rows: int
    state: Literal["alarm", "failing", "learning", "quiet"]
    """Without an alarm, `failing` means that a handler is being retried."""
