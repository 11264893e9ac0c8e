"""Where a learner stands."""

from __future__ import annotations

from typing import Literal

from pydantic import Field

from conation_plugins.next_task.learner import Data

PatternKind = Literal["avoids", "prefers", "finds_easy", "finds_hard", "harder_when"]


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
    blocked: dict[str, str] = Field(default_factory=dict)
    """The assignments that cannot be given, each with the reason."""
