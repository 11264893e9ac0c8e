"""What can happen to a dialogue, beside `Evidence`."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field, fields
from operator import attrgetter

from conation.dialogue.belief import GoalBelief
from conation.dialogue.tasks import OpenQuestion, Reading, Task

_EXCLUSIVE = attrgetter(*(one.name for one in fields(Reading) if one.name != "mentions"))


@dataclass(frozen=True, slots=True)
class Pause:
    """What has happened since the last turn."""

    is_long: bool
    signals: Mapping[str, float]
    goals: Container[str] | None
    """The goals that the agent has now, if it lists them."""
    renamed: Mapping[str, str]


@dataclass(slots=True)
class Heard:
    """A message or a pick, as a `read` hook understood it."""

    reading: Reading
    opened: GoalBelief = GoalBelief(knowledge=1.0)  # noqa: RUF009 (frozen)
    """What is wanted, if it opens a request."""
    continued: GoalBelief | None = None
    """What is wanted, if it continues the current task. None leaves that task's belief as it is."""
    further: Sequence[GoalBelief] = ()
    """Its other requests, in order."""
    resumed: Task | None = None
    """The task that it returns to, if it does."""
    picked: str | None = None
    """The goal that the user has just chosen or confirmed."""
    chat: str | None = None
    """Which of `goals.small_talk` it is, if it is small talk."""
    awaited: int = 0
    """A sketch of what the agent's last reply asked for, or 0 if it asked for nothing."""
    facts: Mapping[str, str] = field(default_factory=dict)
    no_questions: bool = False
    id: str = ""
    """Of the decision being made. The engine fills it in."""

    def check(self) -> None:
        chances = _EXCLUSIVE(self.reading)
        if not (abs(sum(chances) - 1) < 1e-3 and min(chances) > -1e-6):
            raise ValueError(f"Heard: got {self.reading}. Its chances must be ≥ 0 and sum to 1.")


@dataclass(frozen=True, slots=True)
class Move:
    """The reply that the agent has chosen."""

    id: str
    """Of its decision."""
    action: str
    goal: str | None
    about: str | None
    belief: GoalBelief | None
    """What it believed of the task, once every plugin had had its say."""
    question: OpenQuestion | None
    hold: bool
    by_model: bool = False
    """Whether a model writes it, and so may serve what the user wants whichever goal is named."""
