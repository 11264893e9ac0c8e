"""What the selector stores and returns."""

from __future__ import annotations

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from conation.config import Settings
from conation_plugins.next_task.settings import Label, Labels, SafetyRules, Sex, Share, Task, Weights

Outcome = Literal["correct", "incorrect", "refused"]
Mark = Literal["confirmed", "partial", "uncertain"]
PatternKind = Literal["avoids", "prefers", "finds_easy", "finds_hard"]
Rmssd = Annotated[float, Field(ge=0, le=1000)]


class Data(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True, defer_build=True)


class Signals(Settings):
    """How the learner is right now. Whatever is left out stays as last heard, and fades."""

    rmssd_ms: Rmssd | None = None
    rr: list[float] | None = Field(default=None, max_length=200_000)
    """RR intervals in seconds or milliseconds, covering a minute or more. The last two minutes are used."""
    load: Share | None = None
    distress: Share | None = None
    flags: Labels = ()
    """`crisis`, `suicidal_ideation` or a condition. Any other stops all tasks. A flag stays until cleared."""
    minutes: float | None = Field(default=None, gt=0)
    """The time that the learner has for this task."""


class Profile(Settings):
    """What an intake or a supervisor says of a learner. Whatever is left out stays as it is."""

    goal: Weights | None = None
    levels: dict[Label, float] = Field(default_factory=dict)
    """Known levels by axis. Each replaces the belief on its axis."""
    age: float | None = Field(default=None, gt=0, le=130)
    sex: Sex | None = None
    baseline_rmssd_ms: float | None = Field(default=None, gt=0, le=1000)
    load_setpoint: Share | None = None
    distress_setpoint: Share | None = None
    flags: Labels = ()
    clear_flags: Labels = ()
    clear_refusals: bool = False


class Track(Data):
    """One learner on one axis."""

    posterior: list[float]
    form: list[float]
    attempts: float = 0
    offered: float = 0
    taken: float = 0
    history: list[tuple[Outcome, float]] = Field(default_factory=list)
    """The latest outcomes since a pattern was marked, each with the chance of success that was predicted."""


class Beliefs(Data):
    """The response model's state for one learner."""

    levels: list[float]
    """The scale on which the posteriors were formed."""
    offset: float
    offset_variance: float
    scale: float
    scale_variance: float
    form: list[float]
    last_axis: str | None = None
    tracks: dict[str, Track] = Field(default_factory=dict)


class Learner(Data):
    """All that is kept of a learner, beside the record of decisions and events. Times are epoch seconds."""

    id: str
    beliefs: Beliefs
    goal: dict[str, float] = Field(default_factory=dict)
    age: float | None = None
    sex: Sex | None = None
    flags: list[str] = Field(default_factory=list)
    untold: list[str] = Field(default_factory=list)
    """Flags of which the handlers have yet to hear."""
    baseline_rmssd_ms: float | None = None
    rmssd_ms: float | None = None
    rmssd_at: float = 0
    earlier_readings: list[float] = Field(default_factory=list)
    load_setpoint: float = 0
    distress_setpoint: float = 0
    excess_load: float = 0
    excess_distress: float = 0
    strain_at: float = 0
    recent: list[str] = Field(default_factory=list)
    refusals: int = 0
    refused_difficulty: float | None = None
    refused_at: float = 0
    last_decision: str | None = None


class Conditions(Data):
    """What the safety rules were shown."""

    goal: dict[str, float]
    """At unit length."""
    precision: float
    """The learner's γ."""
    source: Literal["hrv", "readiness"]
    rmssd_ms: float | None
    flags: list[str]
    stopping_flags: list[str] = Field(default_factory=list)
    """Those that stop all tasks, being grave or unknown."""
    refusals: int
    refused_difficulty: float | None
    minutes: float | None


class Standing(Data):
    """How a learner stands with the safety rules right now."""

    conditions: Conditions
    last_task_allowed: bool
    """False if the rules now forbid the learner's last task, or none was given. Then ask for the next."""


class Score(Data):
    """One task's G = −(epistemic + pragmatic) + penalty, in nats; lower is better."""

    task: str
    efe: float
    epistemic: float
    """γI"""
    pragmatic: float
    """γU = alignment + learning + engagement"""
    alignment: float
    learning: float
    engagement: float
    penalty: float
    """−ln E"""
    p_correct: float
    axis_shares: dict[str, float]
    """Each axis's part of I + U."""


class TaskDecision(Data):
    """What a learner should do next, and why."""

    id: str
    learner: str
    at: datetime
    status: Literal["task", "nothing_admissible", "crisis_protocol"]
    message: str
    """What to tell the learner."""
    task: Task | None
    score: Score | None
    alternatives: list[Score]
    """The next five admissible tasks, best first."""
    admissible: int
    forbidden: dict[str, int]
    """For each rule in force, how many tasks it forbids."""
    conditions: Conditions
    rules: SafetyRules
    outcome: Outcome | None = None
    levels: dict[str, float] = Field(default_factory=dict)
    """On the task's axes, once the outcome is in."""


class Pattern(Data):
    """Something noticed, for the learner to mark."""

    id: str
    kind: PatternKind
    axis: str
    text: str


class AxisProgress(Data):
    level: float
    """The difficulty at which this learner's chance is even."""
    spread: float
    posterior: list[float]
    goal_weight: float
    attempts: int


class Progress(Data):
    """Where a learner stands."""

    learner: str
    axes: dict[str, AxisProgress]
    scale: float
    offset: float
    flags: list[str]
    patterns: list[Pattern]
    """Up to two that await a mark."""


class Event(Data):
    """A change to a learner's flags or profile, a mark, a change of rules, or a fit."""

    at: datetime
    kind: Literal["flags", "profile", "mark", "rules", "fit"]
    learner: str | None = None
    by: str | None = None
    details: dict[str, Any]


class Alert(Data):
    """What a handler is told when flags are raised."""

    learner: str
    tenant: str
    flags: list[str]
    """The new ones."""
    tasks_stopped: bool


class Violation(Data):
    decision: str
    learner: str
    task: str
    rule: str


class Audit(Data):
    """The recorded decisions, checked again against the rules that held when each was made."""

    decisions: int
    statuses: dict[str, int]
    rules_in_force: dict[str, int]
    """How many decisions each rule restricted."""
    violations: list[Violation]
    without_a_task: list[TaskDecision]
    """The latest hundred."""
    events: list[Event]
    rules: SafetyRules
    """As they are now."""


class Summary(Data):
    """One learner, for their supervisor."""

    progress: Progress
    levels: list[float]
    outcomes: dict[str, int]
    decisions: list[TaskDecision]
    """The latest, oldest first."""
    audit: Audit


class FittedTask(Data):
    task: str
    answers: int
    stated: float
    fitted: float
