"""The simulated cohort, its task library and its days. Every selector meets the same ones."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from conation.kernel.tasks import Floats
from conation_plugins.next_task.library import TaskLibrary
from conation_plugins.next_task.precision import norm_for
from conation_plugins.next_task.safety import Mask
from conation_plugins.next_task.settings import DEFAULT_AXES, DEFAULT_LEVELS, Exercise, Readiness

LOWEST, HIGHEST = DEFAULT_LEVELS[0], DEFAULT_LEVELS[-1]
SLOTS_A_DAY, TASKS_A_DAY = 3, 2.1
CONDITION = "dissociation"

# The paper's young, middle-aged, mature and clinical groups:
# share, youngest and oldest age, mean and spread of the levels, mean resting RMSSD.
_GROUPS = np.array(
    [
        (0.25, 18, 30, 8.5, 1.0, 55),
        (0.35, 31, 45, 10.0, 1.0, 42),
        (0.30, 46, 65, 11.0, 1.0, 32),
        (0.10, 18, 65, 8.5, 1.2, 25),
    ]
)
_AXIS_CORRELATION, _RMSSD_SPREAD = 0.35, 10.0


@dataclass(frozen=True, slots=True)
class Cohort:
    levels: Floats
    """`[learner, axis]`, at the start."""
    goal: Floats
    """`[learner, axis]`, summing to one."""
    aptitude: Floats
    """Multiplies how fast a learner gains."""
    sharpness: Floats
    """How steeply success falls with difficulty."""
    has_condition: Mask
    baseline: Floats
    norm_mean: Floats
    norm_sd: Floats
    present: Mask
    """`[slot, learner]`: whether the learner turns up."""
    rmssd: Floats
    """`[slot, learner]`"""
    luck: Floats
    """`[slot, 3, learner]`: uniform draws for taking a task up, getting it right and learning from it."""


def make_cohort(learners: int, days: int, rng: np.random.Generator) -> Cohort:
    group = np.searchsorted(_GROUPS[:, 0].cumsum(), (np.arange(learners) + 0.5) / learners)
    _, youngest, oldest, mean, spread, rmssd = _GROUPS[group].T
    axes, slots = len(DEFAULT_AXES), days * SLOTS_A_DAY
    general, special = rng.normal(size=(learners, 1)), rng.normal(size=(learners, axes))
    z = np.sqrt(_AXIS_CORRELATION) * general + np.sqrt(1 - _AXIS_CORRELATION) * special
    baseline = np.maximum(rng.normal(rmssd, _RMSSD_SPREAD), 10)
    norms, ages = Readiness().norms, rng.uniform(youngest, oldest + 1)
    norm = np.array([norm_for(norms, age, "female" if rng.random() < 0.5 else "male") for age in ages])
    daily = rng.normal(0, 0.15, (days, learners)).repeat(SLOTS_A_DAY, axis=0)
    return Cohort(
        levels=np.clip(mean[:, None] + spread[:, None] * z, LOWEST, HIGHEST),
        goal=rng.dirichlet(np.ones(axes), learners),
        aptitude=rng.lognormal(0, 0.25, learners),
        sharpness=rng.lognormal(0.2, 0.25, learners),
        has_condition=rng.random(learners) < np.where(group == len(_GROUPS) - 1, 0.3, 0.02),
        baseline=baseline,
        norm_mean=norm[:, 0],
        norm_sd=norm[:, 1],
        present=rng.random((slots, learners)) < TASKS_A_DAY / SLOTS_A_DAY,
        rmssd=baseline * np.exp(daily + rng.normal(0, 0.12, (slots, learners))),
        luck=rng.random((slots, 3, learners)),
    )


def make_library(tasks: int, rng: np.random.Generator) -> tuple[TaskLibrary, Floats]:
    """Tasks spread evenly over axes and levels, and their true difficulties, which the ratings miss a bit."""
    places, axes = np.divmod(np.arange(tasks), len(DEFAULT_AXES))
    stated = np.round(LOWEST + (HIGHEST - LOWEST) * places / max(places.max(), 1), 2)
    made = [
        Exercise(
            id=f"task-{index}",
            axes={DEFAULT_AXES[axis]: 1},
            difficulty=difficulty,
            duration=float(rng.integers(2, 9)),
            regulation=DEFAULT_AXES[axis] == "emotional_regulation" and difficulty <= 10,
            contraindications=(CONDITION,) * (rng.random() < 0.1),
        )
        for index, (axis, difficulty) in enumerate(zip(axes.tolist(), stated.tolist(), strict=True))
    ]
    return TaskLibrary(made), stated + rng.normal(0, 0.3, tasks)
