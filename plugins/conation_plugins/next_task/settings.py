"""`plugins.next_task` in the config."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, ImportString, field_validator, model_validator

from conation.config import ExistingPath, Settings
from conation_plugins.next_task.wording import load_wording

DEFAULT_AXES = (
    "sustained_attention",
    "working_memory",
    "emotional_regulation",
    "time_awareness",
    "self_cognition",
)
DEFAULT_LEVELS = (7.0, 8.0, 9.0, 10.0, 11.0, 12.0, 13.0)
MAX_TASKS, MAX_AXES, MAX_LEVELS, MAX_LABEL = 200_000, 1000, 101, 100

CRISIS, SUICIDAL_IDEATION = "crisis", "suicidal_ideation"
_BETWEEN_CONDITIONS = re.compile(r"\bn/a\b|[;,|\n\t/&+•、()\[\]{}]|\.\s|(?<![^\s/])(?:and|or)(?![^\s/])")


def spelling(name: str) -> str:
    """The one spelling of an axis or a condition: "Working memory" is `working_memory`."""
    name = name.encode(errors="replace").decode()  # half a character could not be stored
    plain = re.sub(r"[\u00ad\u200b\ufeff]", "", unicodedata.normalize("NFKC", name).casefold())
    return re.sub(r"[\s_\-\u2010-\u2015]+", "_", plain).strip("_.'\"\u2018\u2019“”*")


def label(name: str) -> str:
    if not 0 < len(result := spelling(name)) <= MAX_LABEL:
        raise ValueError(f"{name[:MAX_LABEL]!r} is not a name. Give 1 to {MAX_LABEL} characters.")
    return result


def conditions_in(text: str) -> list[str]:
    """`Trauma/panic` is two conditions: as one, it would not protect a learner who has just one of them."""
    names = map(spelling, _BETWEEN_CONDITIONS.split(unicodedata.normalize("NFKC", text).casefold()))
    return [name for name in names if name not in ("", "none", "no", "na", "nil")]


def _conditions(value: Any) -> Any:
    listed = [value] if isinstance(value, str) else value
    if isinstance(listed, list | tuple | set) and all(isinstance(text, str) for text in listed):
        return [name for text in listed for name in conditions_in(text)]
    return value


def _by_name(value: Any) -> Any:
    """`a`, `a; b`, `a: 2; b: 1` and lists of names, as a mapping."""
    if isinstance(value, str):
        parts = [re.split("[:=]", part, maxsplit=1) for part in re.split(r"[;|\n]|,(?!\d)", value)]
        return {part[0]: part[1].replace(",", ".") if part[1:] else 1 for part in parts if part[0].strip()}
    if isinstance(value, list | tuple) and all(isinstance(name, str) for name in value):
        return dict.fromkeys(value, 1)
    return value


def _some_weight(weights: dict[str, float]) -> dict[str, float]:
    if not any(weights.values()):
        raise ValueError(f"got {weights}. Give at least one axis a weight above zero.")
    return {axis: weight for axis, weight in weights.items() if weight}


Label = Annotated[str, AfterValidator(label)]
Labels = Annotated[tuple[Label, ...], BeforeValidator(_conditions), Field(max_length=1000)]
Weights = Annotated[
    dict[Label, Annotated[float, Field(ge=0, le=1e9)]],
    BeforeValidator(_by_name),
    AfterValidator(_some_weight),
]
Share = Annotated[float, Field(ge=0, le=1)]
Text = Annotated[str, Field(max_length=20_000)]
Sex = Literal["female", "male"]


class Exercise(Settings):
    """Something that a learner can be asked to do."""

    id: str = Field(min_length=1, max_length=200)
    axes: Weights
    """What it draws on. The heaviest is its main axis."""
    difficulty: float | dict[Label, float]
    """The level at which a learner gets it right half the time, for all its axes or for each."""
    duration: float = Field(default=5.0, gt=0, le=1440)
    """In minutes."""
    description: Text = ""
    rationale: Text = ""
    script: Text = ""
    contraindications: Labels = ()
    """A learner who has one of these flags is never given it."""
    regulation: bool = False
    """Whether it may be given in a crisis or at very low RMSSD."""

    @model_validator(mode="before")
    @classmethod
    def _accept_one_axis(cls, data: Any) -> Any:
        if isinstance(data, dict) and "axis" in data and "axes" not in data:
            return {"axes" if key == "axis" else key: value for key, value in data.items()}
        return data

    @field_validator("difficulty", mode="before")
    @classmethod
    def _read_difficulty(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        if level := re.fullmatch(r"\s*(?:l|level)?\s*(-?\d+(?:[.,]\d+)?)\s*", value, re.IGNORECASE):
            return float(level[1].replace(",", "."))
        if not re.search("[:=]", value):
            raise ValueError(f"{value[:60]!r} is not a level. Write a number, such as 9.5.")
        return _by_name(value)

    @model_validator(mode="after")
    def _check_difficulty(self) -> Self:
        if isinstance(self.difficulty, dict) and set(self.difficulty) != set(self.axes):
            raise ValueError(
                f"difficulty names {list(self.difficulty)}. Give one for each of {list(self.axes)}."
            )
        return self

    def difficulty_on(self, axis: str) -> float:
        return self.difficulty[axis] if isinstance(self.difficulty, dict) else self.difficulty


class SafetyRules(Settings):
    """What a supervisor sets. The rules hold together, and none gives way when they leave no task."""

    min_rmssd_ms: float = Field(default=15.0, ge=0, le=300)
    """Below this, only regulation tasks are allowed."""
    hrv_hours: float = Field(default=2.0, gt=0, le=720)
    """How long a reading holds, unless a newer one replaces it."""
    low_precision: Share = 0.35
    """Below this γ, `difficulty_cap` applies."""
    difficulty_cap: float | None = None
    """The middle level, if not set."""
    refusals: int = Field(default=2, ge=1, le=100)
    """After so many in a row, only calming tasks and easier ones on the best-aligned axis are allowed."""
    refusal_hours: float = Field(default=12.0, gt=0, le=1e6)
    """How long a run of refusals counts, unless an attempted task ends it."""
    grave_flags: Labels = ("suicid", "self_harm", "selfharm", "self_injur")
    """A flag whose name holds one of these stops all tasks, even if the library names it as a condition."""
    crisis_protocol: str = Field(
        default_factory=lambda: load_wording().crisis_protocol,
        pattern=r"\S",
        max_length=5000,
    )
    """Where to get help. A learner hears it while a flag stops their tasks, and in a crisis."""

    @property
    def spent_below(self) -> float:
        """Below this γ, only calming tasks are given."""
        return self.low_precision / 3


class Scoring(Settings):
    """The terms of G."""

    rule: Literal["teaching", "paper"] = "teaching"
    """`paper` scores only information and alignment with the goal."""
    balance: float = Field(default=1.0, ge=0, le=100)
    """How firmly practice is held to the goal's weights. At 0 the heaviest axis gets nearly all of it."""
    task_penalty: float = Field(default=0.15, ge=0, le=100)
    """The paper's rule charges it for a task among the last `window`, and teaching half of it for each time."""
    axis_penalty: float = Field(default=0.10, ge=0, le=100)
    """For the main axis of the last task."""

    @property
    def window(self) -> int:
        return 10 if self.rule == "paper" else 40


class Rest(Settings):
    """When resting beats every task. Each of the three limits does so alone, and they add up."""

    setbacks: float = Field(default=12.0, gt=0)
    """Wrong answers in a row. A refusal counts half, and a right answer halves the count."""
    sitting_minutes: float = Field(default=150.0, gt=0)
    """Of work without a break."""
    strain: float = Field(default=4.2, gt=0)
    """Load and distress above their setpoints, each times its gain."""
    minutes: float = Field(default=20.0, gt=0, le=1440)
    """How long a break must be."""


class Fading(Settings):
    """How skill fades without practice."""

    half_life_days: float = Field(default=60.0, gt=0)
    """After one day's practice. Each further day with a success adds a quarter of it."""
    review_below: Share = 0.9
    """A review falls due when less than this is retained."""


class Norm(Settings):
    """Resting RMSSD of people up to an age."""

    up_to_age: float = Field(gt=0)
    sex: Sex | None = None
    mean_ms: float = Field(gt=0)
    sd_ms: float = Field(default=10.0, gt=0)


def _default_norms() -> tuple[Norm, ...]:
    sexes: tuple[tuple[Sex, float], ...] = (("female", 1.04), ("male", 0.96))
    ages = ((30, 55), (45, 42), (130, 32))
    return tuple(Norm(up_to_age=age, sex=sex, mean_ms=mean * by) for age, mean in ages for sex, by in sexes)


class Readiness(Settings):
    """Where γ comes from."""

    norms: tuple[Norm, ...] = Field(default_factory=_default_norms, min_length=1)


class NextTaskSettings(Settings):
    library: ExistingPath | None = None
    """A CSV or YAML file of tasks."""
    tasks: tuple[Exercise, ...] = ()
    """Tasks given in place, beside the file's."""
    axes: tuple[Label, ...] = Field(default=(), max_length=MAX_AXES)
    """If not set: the five defaults, or the library's own where it uses none of those."""
    levels: tuple[float, ...] = Field(default=DEFAULT_LEVELS, min_length=2, max_length=MAX_LEVELS)
    conditions: Labels = ()
    """Flags that a learner may have although no task is contraindicated for them yet."""
    goal: str | None = None
    """One of the agent's goals. When the engine answers it, the reply is the user's next task."""
    on_flag: ImportString[Callable[..., object]] | None = None
    """A function, written `module:name`, that is called with an `Alert` when a flag is raised."""
    scoring: Scoring = Field(default_factory=Scoring)
    safety: SafetyRules = Field(default_factory=SafetyRules)
    rest: Rest = Field(default_factory=Rest)
    fading: Fading = Field(default_factory=Fading)
    readiness: Readiness = Field(default_factory=Readiness)

    @model_validator(mode="after")
    def _check(self) -> Self:
        span = self.levels[-1] - self.levels[0]
        if not span < 1e9 or any(high - low <= abs(span) * 1e-6 for low, high in pairwise(self.levels)):
            raise ValueError(f"levels is {list(self.levels)}. List distinct levels from lowest to highest.")
        if len(set(self.axes)) < len(self.axes):
            raise ValueError(f"axes is {list(self.axes)}. Name each axis once.")
        return self
