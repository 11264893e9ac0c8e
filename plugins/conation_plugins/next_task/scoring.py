"""Scores every task for some learners. The terms and G come from the kernel."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from conation.kernel import tasks as kernel
from conation.kernel.tasks import Floats
from conation_plugins.next_task.library import Library
from conation_plugins.next_task.response import Learners, mix_axes
from conation_plugins.next_task.safety import Situation
from conation_plugins.next_task.settings import Scoring

HABITUATION = 0.9
"""What is left of a task's expected learning gain after each recent time that it was given."""
PRIOR_WILLINGNESS, PRIOR_OFFERS = 0.75, 10.0


def willingness(taken: Floats, offered: Floats) -> Floats:
    """The mean of a Beta belief about how many tasks a learner takes up."""
    return (taken + PRIOR_WILLINGNESS * PRIOR_OFFERS) / (offered + PRIOR_OFFERS)


@dataclass(frozen=True, slots=True)
class Scores:
    """G by task, as `[learner, task]`, and its parts by row of the library, as `[learner, row]`."""

    efe: Floats
    """γ · −(I + U) − ln E."""
    log_habit: Floats
    predicted: Floats
    """The chance of a right answer, by task."""
    information: Floats
    alignment: Floats
    learning: Floats
    engagement: Floats


def likelihood(library: Library, state: Learners) -> tuple[Floats, Floats, Floats]:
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


def recent_counts(library: Library, situation: Situation) -> Floats:
    """`[learner, task]`: how often each task is among the recent ones."""
    learners, width = len(situation.recent), len(library.tasks) + 1
    places = situation.recent + (1 + width * np.arange(learners))[:, None]
    counts = np.bincount(places.ravel(), minlength=learners * width).reshape(learners, width)
    return counts[:, 1:].astype(np.float32)


def log_habit(library: Library, scoring: Scoring, situation: Situation, counts: Floats) -> Floats:
    """ln E: less for a recent task, and for the axis of the last one."""
    last = situation.recent[:, -1:]
    same_axis = library.main_axis == np.where(last < 0, -1, library.main_axis[last])
    result: Floats = np.minimum(counts, 1) * -scoring.task_penalty
    result -= same_axis * np.float32(scoring.axis_penalty)
    return result


def score(library: Library, scoring: Scoring, state: Learners, situation: Situation) -> Scores:
    """Score the whole library, without regard to the safety rules."""
    success, belief, predicted = likelihood(library, state)
    counts = recent_counts(library, situation)
    by_task, repeats, mixed = predicted, counts, success
    if library.mixed:
        by_task = library.by_task(library.load * predicted)
        on_axis, predicted, repeats = predicted, by_task[:, library.row_task], counts[:, library.row_task]
        mixed = mix_axes(success, on_axis, predicted, library.load).clip(1e-7, 1 - 1e-7)

    weight = situation.goal.astype(np.float32).take(library.row_axis, axis=1)
    information = weight * kernel.response_information(mixed, belief, predicted.clip(1e-7, 1 - 1e-7))
    utility = alignment = weight * library.direction
    if scoring.rule == "teaching":
        willing = situation.willingness.astype(np.float32).take(library.row_axis, axis=1)
        taken = library.load * kernel.engagement(predicted, willing, scoring.comfort)
        fresh = np.exp(repeats * np.float32(np.log(HABITUATION)))
        learning = scoring.learning_weight * weight * taken * fresh * kernel.learning_gain(success, belief)
        engagement = scoring.engagement_weight * taken
        utility = alignment + learning + engagement
    else:
        learning = engagement = np.zeros_like(alignment)

    habit = log_habit(library, scoring, situation, counts)
    efe = library.by_task(kernel.task_efe(information, utility))
    weighted = kernel.weighted_efe(efe, situation.precision.astype(np.float32)[:, None], habit)
    return Scores(weighted, habit, by_task, information, alignment, learning, engagement)
