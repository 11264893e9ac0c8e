"""What callers say of a learner: signals, outcomes and profiles."""

from __future__ import annotations

from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field

from conation.config import Settings
from conation_plugins.next_task.settings import Label, Labels, Sex, Share, Weights

Outcome = Literal["correct", "partial", "incorrect", "refused"]
Mark = Literal["confirmed", "partial", "uncertain"]
Rmssd = Annotated[float, Field(ge=0, le=1000)]
Emotion = Annotated[float, Field(ge=-1, le=1)]
TaskIds = Annotated[tuple[Annotated[str, Field(max_length=200)], ...], Field(max_length=1000)]
GRADES: dict[Outcome, float | None] = {"correct": 1.0, "partial": 0.5, "incorrect": 0.0, "refused": None}


def _known_zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{name[:60]!r} is not a time zone. Give one such as Europe/Lisbon.") from None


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
