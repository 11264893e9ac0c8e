"""What the selector stores and returns."""

from __future__ import annotations

from datetime import datetime
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from conation.config import Settings
from conation_plugins.next_task.settings import Exercise, Label, Labels, SafetyRules, Sex, Share, Weights

Outcome = Literal["correct", "partial", "incorrect", "refused"]
Mark = Literal["confirmed", "partial", "uncertain"]
PatternKind = Literal["avoids", "prefers", "finds_easy", "finds_hard", "harder_when"]
Rmssd = Annotated[float, Field(ge=0, le=1000)]
Emotion = Annotated[float, Field(ge=-1, le=1)]
TaskIds = Annotated[tuple[Annotated[str, Field(max_length=200)], ...], Field(max_length=1000)]

GRADES: dict[Outcome, float | None] = {"correct": 1.0, "partial": 0.5, "incorrect": 0.0, "refused": None}


def _known_zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{name[:60]!r} is not a time zone. Give one such as Europe/Lisbon.") from None


class Data(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True, defer_build=True)


class Signals(Settings):
    """How the learner is right now. Whatever is left out stays as last heard, and fades."""

    rmssd_ms: Rmssd | None = None
    rr: list[float] | None = Field(default=None, max_length=200_000)
    """RR intervals in seconds or milliseconds, covering a minute or more. The last two minutes are used."""
    hf_ms2: float | None = Field(default=None, ge=0, le=1e6)
    """The power of HRV from 0.15 to 0.4 Hz."""
    breathing_rate: float | None = Field(default=None, ge=1, le=100)
    """Breaths a minute."""
    hour: float | None = Field(default=None, ge=0, le=24)
    """The learner's time of day. Their clock is taken to run on from it."""
    context: Annotated[Labels, Field(max_length=20)] | None = None
    """What else may bear on today, such as `poor_sleep`. It replaces the last context."""
    load: Share | None = None
    distress: Share | None = None
    flags: Labels = ()
    """`crisis`, `suicidal_ideation` or a condition. Any other stops all tasks. A flag stays until cleared."""
    minutes: float | None = Field(default=None, gt=0)
    """The time that the learner has for this task."""


class Attempt(Settings):
    """What came of a task."""

    outcome: Outcome | Share
    """A name, or a grade from 0 (wrong) to 1 (right)."""
    emotion: Emotion | None = None
    """How the learner feels after it, from −1 (tense) to 1 (settled)."""

    @property
    def grade(self) -> float | None:
        """None for a refusal."""
        return GRADES[self.outcome] if isinstance(self.outcome, str) else self.outcome

    @property
    def kind(self) -> Outcome:
        return next((name for name, grade in GRADES.items() if grade == self.grade), "partial")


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
    timezone: Annotated[str, AfterValidator(_known_zone)] | None = None
    difficulty_cap: float | None = None
    """No harder task is given to this learner."""
    clear_cap: bool = False
    assign: TaskIds = ()
    """Tasks to give next, each once, as soon as the safety rules allow."""
    clear_assignments: TaskIds = ()
    veto: TaskIds = ()
    """Tasks never to give to this learner."""
    clear_vetoes: TaskIds = ()


class Track(Data):
    """One learner on one axis."""

    posterior: list[float]
    form: list[float]
    attempts: float = 0
    offered: float = 0
    taken: float = 0
    history: list[tuple[Outcome, float]] = Field(default_factory=list)
    """The latest outcomes since a pattern was marked, each with the chance of success that was predicted."""
    practice: float = 0
    """A count of tasks in which each earlier one weighs a little less."""
    practised_at: float | None = None
    """When the posterior held. It has faded since."""
    good_days: int = 0
    """Days with a success."""
    good_at: float = 0
    """The first success of the last such day."""


class Occasion(Data):
    """One outcome in its contexts, from which patterns are noticed."""

    axis: str
    contexts: list[str]
    grade: float
    """A refusal counts as 0."""
    predicted: float


class Skills(Data):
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
    beliefs: Skills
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
    breathing_rate: float | None = None
    breathing_at: float = 0
    hf_ms2: float | None = None
    """Of the same reading as `rmssd_ms`."""
    timezone: str | None = None
    utc_offset_hours: float | None = None
    """As the last `hour` implied. It goes before `timezone`."""
    context: list[str] = Field(default_factory=list)
    context_at: float = 0
    occasions: list[Occasion] = Field(default_factory=list)
    sensitivities: dict[str, float] = Field(default_factory=dict)
    """The contexts in which the learner has said that tasks should be gentler, and how surely."""
    setbacks: float = 0
    sitting_since: float = 0
    answered_at: float = 0
    rest_at: float = 0
    """When a rest was last advised."""
    last_answered: str | None = None
    """The decision whose outcome can still be amended."""
    difficulty_cap: float | None = None
    assigned: list[str] = Field(default_factory=list)
    vetoed: list[str] = Field(default_factory=list)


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
    easiest: float | None = None
    """The difficulty that a run of refusals leaves open on the main goal, however easy the refused tasks were."""
    minutes: float | None
    difficulty_cap: float | None = None
    """The supervisor's, for this learner."""
    vetoed: list[str] = Field(default_factory=list)
    contexts: list[str] = Field(default_factory=list)
    """Those that were stated, and the part of the day if it is known."""
    setbacks: float = 0
    sitting_minutes: float = 0
    strain: float = 0
    """Load and distress above their setpoints, each times its gain."""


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
    """What the answer would tell of the learner's level."""
    pragmatic: float
    """alignment + learning + engagement − strain"""
    alignment: float
    learning: float
    engagement: float
    strain: float = 0
    """What a likely failure costs a tired learner, less what a calming task does for a distressed one."""
    penalty: float
    """−ln E"""
    p_correct: float
    axis_shares: dict[str, float]
    """Each axis's part of the task's worth."""


class TaskDecision(Data):
    """What a learner should do next, and why."""

    id: str
    learner: str
    at: datetime
    status: Literal["task", "rest", "nothing_admissible", "crisis_protocol"]
    message: str
    """What to tell the learner."""
    framing: str = ""
    """The part of the message that speaks to the learner's state."""
    task: Exercise | None
    assigned: bool = False
    """Whether a supervisor chose the task."""
    rest_efe: float | None = None
    """G of resting, which competed with the tasks."""
    score: Score | None
    alternatives: list[Score]
    """The next five admissible tasks, best first."""
    admissible: int
    forbidden: dict[str, int]
    """For each rule in force, how many tasks it forbids."""
    conditions: Conditions
    rules: SafetyRules
    outcome: Outcome | None = None
    grade: float | None = None
    emotion: float | None = None
    levels: dict[str, float] = Field(default_factory=dict)
    """On the task's axes, once the outcome is in."""


class Pattern(Data):
    """Something noticed, for the learner to mark."""

    id: str
    kind: PatternKind
    axis: str
    context: str | None = None
    text: str


class AxisProgress(Data):
    level: float
    """The difficulty at which this learner's chance is even."""
    spread: float
    posterior: list[float]
    goal_weight: float
    attempts: int
    retention: float = 1
    """The share of skill that time away has left."""
    review_due: bool = False


class Progress(Data):
    """Where a learner stands."""

    learner: str
    axes: dict[str, AxisProgress]
    scale: float
    offset: float
    flags: list[str]
    patterns: list[Pattern]
    """Up to two that await a mark."""
    difficulty_cap: float | None = None
    assigned: list[str] = Field(default_factory=list)
    vetoed: list[str] = Field(default_factory=list)


class Event(Data):
    """A change to a learner's flags or profile, a mark, an amended outcome, a change of rules, or a fit."""

    at: datetime
    kind: Literal["flags", "profile", "mark", "amendment", "rules", "fit"]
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

    overview: str = ""
    """The main points, in words."""
    progress: Progress
    levels: list[float]
    outcomes: dict[str, int]
    decisions: list[TaskDecision]
    """The latest, oldest first."""
    audit: Audit


class Concern(Data):
    kind: Literal["stopped", "crisis", "low_rmssd", "failing", "refusing", "strained", "flagged", "absent"]
    text: str


class RosterEntry(Data):
    learner: str
    concerns: list[Concern]
    """The gravest first."""
    flags: list[str]
    readiness: float
    answers: int
    reviews_due: list[str]
    last_seen: datetime | None


class Roster(Data):
    """A tenant's learners, those most at risk first."""

    summary: str
    total: int
    at_risk: int
    learners: list[RosterEntry]


class Plant(Data):
    """One axis, as its learner sees it."""

    name: str
    practised: int
    """It never falls."""
    review_due: bool


class Today(Data):
    """All that a learner's own page shows. It holds no flag, score or level."""

    decision: str | None
    """None while there is no task to answer."""
    message: str
    minutes: float | None
    last_decision: str | None
    """The one whose outcome can be amended."""
    last_outcome: Outcome | None
    garden: list[Plant]
    patterns: list[Pattern]


class FittedTask(Data):
    task: str
    answers: int
    stated: float
    fitted: float
