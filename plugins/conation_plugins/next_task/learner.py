"""What is stored of a learner."""

from __future__ import annotations

from pydantic import BaseModel, ConfigDict, Field

from conation_plugins.next_task.inputs import Outcome
from conation_plugins.next_task.settings import Sex


class Data(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True, defer_build=True)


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
    joined_at: float = 0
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
    felt: float = 0
    """The part of `excess_distress` that came of how they felt after their last task."""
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
    outdated: str | None = None
    """A decision that was made before an outcome was amended."""
    difficulty_cap: float | None = None
    assigned: list[str] = Field(default_factory=list)
    vetoed: list[str] = Field(default_factory=list)
