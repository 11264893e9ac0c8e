"""A decision, with what it rested on."""

from __future__ import annotations

from datetime import datetime
from typing import Literal

from pydantic import Field

from conation_plugins.next_task.inputs import Outcome
from conation_plugins.next_task.learner import Data
from conation_plugins.next_task.settings import Exercise, SafetyRules


class Conditions(Data):
    """What the safety rules were shown."""

    goal: dict[str, float]
    """At unit length."""
    precision: float
    """The learner's γ."""
    spent: bool = False
    """Whether it is so low that only calming tasks are given."""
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
