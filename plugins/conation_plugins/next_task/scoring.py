"""Scores every task for some learners. The terms and G come from the kernel."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from conation.kernel import tasks as kernel
from conation.kernel.tasks import Floats, Integers
from conation_plugins.next_task.library import TaskLibrary
from conation_plugins.next_task.response import Learners, mix_axes
from conation_plugins.next_task.safety import Mask, Situation
from conation_plugins.next_task.settings import Fading, Rest, Scoring

INFORMATION, LEARNING, ENGAGEMENT, STRAIN = 24.0, 12.0, 0.5, 4.0
COMFORT = 0.6
"""The chance of success at which a learner is most likely to take a task up."""
PRIOR_WILLINGNESS, PRIOR_OFFERS = 0.75, 10.0
PRACTICE_MEMORY, PRIOR_PRACTICE = 0.99, 4.0
"""What each task leaves of the count of earlier practice, and how many tasks in the goal's shares it starts from."""
REFUSED_PRACTICE = 0.25
"""A refusal counts a little, or an axis that is always refused would be offered for ever."""
LEEWAY = 0.08
"""How far a share of practice may stray from its weight before that counts as much as the main goal."""
STRETCH = 0.5
"""How much more a ready learner gains from a task just above their level than from one just below it."""
FREE_SETBACKS = 3.0
"""So many are part of working at the edge of one's skill."""
STOPPING_COST, RECOVERY = 4.0, 12.0
RELIEF = 4.0
"""What a calming task is worth to a learner in full distress."""


@dataclass(frozen=True, slots=True)
class Experience:
    """What some learners have been through. The first axis of each array is the learner."""

    willingness: Floats
    """`[learner, axis]`: the share of tasks that the learner is expected to take up."""
    practice: Floats
    """`[learner, axis]`: a fading count of tasks."""
    review_due: Mask
    """`[learner, axis]`"""
    setbacks: Floats
    distress: Floats
    """Above the setpoint."""
    recent: Integers
    """`[learner, place]`: the last tasks given, the latest last; −1 fills empty places."""


def willingness(taken: Floats, offered: Floats) -> Floats:
    """The mean of a Beta belief about how many tasks a learner takes up."""
    return (taken + PRIOR_WILLINGNESS * PRIOR_OFFERS) / (offered + PRIOR_OFFERS)


def retention(days_away: Floats, good_days: Floats, fading: Fading) -> Floats:
    """Nothing fades overnight, and what was practised on many days fades more slowly."""
    half_life = fading.half_life_days * (1 + np.maximum(good_days - 1, 0) / 4)
    result: Floats = 0.5 ** (np.maximum(days_away - 1, 0) / half_life)
    return result


def setbacks_after(setbacks: Floats, grade: Floats) -> Floats:
    """The count after an outcome with a grade from 0 to 1, or NaN for a refusal."""
    return np.where(np.isnan(grade), setbacks + 0.5, (setbacks + 1 - grade) * (1 - grade / 2))


def practice_after(practice: Floats, axis: Floats, taken: Floats | bool) -> Floats:
    """`[learner, axis]`, after one more task, whose share on each axis is `axis`."""
    result: Floats = PRACTICE_MEMORY * practice + axis * np.where(taken, 1, REFUSED_PRACTICE)
    return result


def rest_efe(rest: Rest, setbacks: Floats | float, sitting_minutes: float = 0, strain: float = 0) -> Floats:
    """G of resting: the cost of stopping, less the recovery that it brings."""
    parts = (setbacks / rest.setbacks, sitting_minutes / rest.sitting_minutes, max(strain, 0) / rest.strain)
    return np.asarray(STOPPING_COST - RECOVERY * sum(part**2 for part in parts) ** 2)


def needs(scoring: Scoring, goal: Floats, experience: Experience) -> Floats:
    """`[learner, axis]`: each axis's weight in the goal, raised while it lags its share or is due a review."""
    wanted, practice = goal / goal.sum(axis=1, keepdims=True), experience.practice * (goal > 0)
    shares = (practice + PRIOR_PRACTICE * wanted) / (practice.sum(axis=1, keepdims=True) + PRIOR_PRACTICE)
    need = goal / goal.max(axis=1, keepdims=True) + scoring.balance * ((wanted - shares) / LEEWAY) ** 3
    need = np.maximum(need, 0.1) + min(scoring.balance, 1) * 2 * experience.review_due
    need *= goal > 0
    result: Floats = need / need.max(axis=1, keepdims=True)
    return result


@dataclass(frozen=True, slots=True)
class TaskScores:
    """G by task, as `[learner, task]`, and its parts by row of the library, as `[learner, row]`."""

    efe: Floats
    """−(information + alignment + learning + engagement) + strain − ln E."""
    log_habit: Floats
    predicted: Floats
    """The chance of a right answer, by task."""
    strain: Floats
    """By task."""
    information: Floats
    alignment: Floats
    learning: Floats
    engagement: Floats


def likelihood(library: TaskLibrary, state: Learners) -> tuple[Floats, Floats, Floats]:
    """P(right | level) and the belief, both `[level, learner, row]`, and P(right) as `[learner, row]`."""
    learners, axes = len(state.offset), len(library.axes)
    posterior = state.posterior.astype(np.float32).reshape(-1, learners, axes)
    belief = posterior.take(library.row_axis, axis=2)
    shift: Floats | float = 0.0
    if library.context_weights is not None:
        tracks = np.arange(learners * axes)
        context = state.context(tracks // axes, tracks).astype(np.float32).reshape(learners, axes, -1)
        shift = np.einsum("brf,rf->br", context.take(library.row_axis, axis=1), library.context_weights)
    scale, offset = state.scale.astype(np.float32)[:, None], state.offset.astype(np.float32)[:, None]
    success = library.model.success(library.ease, library.slope, scale, offset, shift)
    predicted = kernel.expect_over_levels(success, belief)
    return success, belief, predicted


def log_habit(library: TaskLibrary, scoring: Scoring, recent: Integers) -> Floats:
    """ln E, as `[learner, task]`: less for a recent task, and for the axis of the last one."""
    learners, paper = len(recent), scoring.rule == "paper"
    counts = np.zeros((learners, len(library.tasks) + 1), dtype=np.float32)  # −1 lands in a spare column
    np.add.at(counts, (np.arange(learners)[:, None], recent[:, -scoring.window :]), np.float32(1))
    repeats = np.minimum(counts[:, :-1], 1) if paper else counts[:, :-1] / 2
    last = recent[:, -1:]
    same_axis = library.main_axis == np.where(last < 0, -1, library.main_axis[last])
    result: Floats = repeats * -scoring.task_penalty - same_axis * np.float32(scoring.axis_penalty)
    return result


def score(
    library: TaskLibrary, scoring: Scoring, state: Learners, situation: Situation, experience: Experience
) -> TaskScores:
    """Score the whole library, without regard to the safety rules."""
    success, belief, predicted = likelihood(library, state)
    by_task, mixed = predicted, success
    if library.mixed:
        by_task = library.by_task(library.load * predicted)
        on_axis, predicted = predicted, by_task[:, library.row_task]
        mixed = mix_axes(success, on_axis, predicted, library.load).clip(1e-7, 1 - 1e-7)

    teaching, gamma = scoring.rule == "teaching", situation.precision.astype(np.float32)[:, None]
    by_axis = needs(scoring, situation.goal, experience) if teaching else situation.goal
    weight = by_axis.astype(np.float32).take(library.row_axis, axis=1)
    information = kernel.response_information(mixed, belief, predicted.clip(1e-7, 1 - 1e-7))
    alignment = weight * library.direction
    if teaching:
        # A run of setbacks leaves a learner as tender as tiredness does.
        gamma = gamma / (1 + np.maximum(experience.setbacks - FREE_SETBACKS, 0)[:, None] / 3).astype(
            np.float32
        )
        willing = experience.willingness.astype(np.float32).take(library.row_axis, axis=1)
        taken = library.load * kernel.engagement(predicted, willing, COMFORT)
        information *= gamma * INFORMATION * weight
        learning = gamma * LEARNING * weight * taken * kernel.learning_gain(success, belief)
        learning *= 1 + STRETCH * gamma * (0.5 - predicted)
        engagement = ENGAGEMENT * taken
        strain = STRAIN * np.maximum(1 - 2 * gamma, 0) ** 2 * (1 - by_task) ** 2
        if experience.distress.any():
            strain -= RELIEF * experience.distress[:, None] ** 2 * library.regulation
    else:
        information, alignment = gamma * weight * information, gamma * alignment
        learning = engagement = np.zeros_like(alignment)
        strain = np.zeros_like(by_task)

    habit = log_habit(library, scoring, experience.recent)
    if teaching:  # variety must not push a spent learner off the easiest task
        habit *= np.minimum(4 * gamma, 1)
    efe = library.by_task(kernel.task_efe(information, alignment + learning + engagement)) + strain - habit
    return TaskScores(efe, habit, by_task, strain, information, alignment, learning, engagement)
