"""The response model: how likely a right answer is, and what an answer says about the learner.

    logit P(right | level) = scale · (slope · level + ease) + slope · offset + weights · context

`ease`, `slope` and `weights` belong to the task; `scale`, `offset` and the level to the learner. Levels are
held as positions from −3 to 3. Everything here works on many learners at once.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from conation.kernel.tasks import Floats, Integers, expect_over_levels
from conation_plugins.next_task.settings import DEFAULT_LEVELS

SPAN = 3.0
PRIOR_SPREAD = 1.2
OFFSET_VARIANCE, OFFSET_DRIFT = 0.8, 0.001
SCALE_VARIANCE, SCALE_RANGE = 0.02, (0.3, 3.0)
GROWTH, DRIFT = 0.02, 0.015
"""The mean and half the variance of the change in position that one answer brings."""
FADED_DROP, FADED_SPREAD = 1.5, 1.0
"""The mean and spread of the position that is lost in the long run without practice."""

# Form is a running mean of how much better than predicted the learner did; these say how slowly it fades.
FORM_MEMORY = np.array([0.0, 0.75, 0.95])
AXIS_FORM_MEMORY = np.array([0.0, 0.7])

EASE, SLOPE, CONTEXT = 0, 1, slice(2, None)
"""The columns of a task's parameters."""
PARAMETERS = 2 + len(FORM_MEMORY) + len(AXIS_FORM_MEMORY) + 3
MAX_LOGIT = 15.0  # keeps float32 probabilities strictly inside (0, 1)


@dataclass(slots=True)
class Learners:
    """What is believed about some learners. A track is one learner on one axis."""

    offset: Floats
    offset_variance: Floats
    scale: Floats
    scale_variance: Floats
    form: Floats
    last_track: Integers
    posterior: Floats
    """`[level, track]`"""
    axis_form: Floats
    attempts: Floats

    def take(self, learners: Integers) -> Learners:
        """A copy of some learners, where each has the same number of adjacent tracks."""
        axes = len(self.attempts) // len(self.offset)
        tracks = (learners[:, None] * axes + np.arange(axes)).ravel()
        last = self.last_track[learners]
        return Learners(
            self.offset[learners],
            self.offset_variance[learners],
            self.scale[learners],
            self.scale_variance[learners],
            self.form[learners],
            np.where(last < 0, -1, last % axes + np.arange(len(learners)) * axes),
            self.posterior[:, tracks],
            self.axis_form[tracks],
            self.attempts[tracks],
        )

    def context(self, learners: Integers, tracks: Integers) -> Floats:
        """`[track, feature]`: recent form, how new the axis is, practice on it, and a change of axis."""
        attempts, switched = self.attempts[tracks], self.last_track[learners] != tracks
        practice = np.array([1 / (1 + attempts), np.log1p(attempts) / 2, switched]).T
        return np.concatenate([self.form[learners], self.axis_form[tracks], practice], axis=1)


@dataclass(frozen=True, slots=True)
class Attempts:
    """One task each for some learners, with a row for each axis that a task draws on."""

    learners: Integers
    tracks: Integers
    parameters: Floats
    owners: Integers
    """The attempt that each row belongs to, counted from zero and in order."""
    loads: Floats
    """Each row's share of its task."""

    @classmethod
    def on_one_axis(cls, learners: Integers, tracks: Integers, parameters: Floats) -> Attempts:
        return cls(learners, tracks, parameters, np.arange(len(tracks)), np.ones(len(tracks)))


@dataclass(frozen=True, slots=True)
class Forecast:
    """What the model expects of some attempts, row by row."""

    attempts: Attempts
    context: Floats
    belief: Floats
    success: Floats
    """`[level, row]`, if the outcome turned on this axis alone."""
    on_axis: Floats
    predicted: Floats
    """The chance of a right answer to the row's whole task."""


def _fade(form: Floats, residual: Floats, memory: Floats) -> Floats:
    return form * memory + residual[:, None] * np.sqrt(1 - memory**2)


def mix_axes(success: Floats, on_axis: Floats, predicted: Floats, loads: Floats) -> Floats:
    """P(right | level on one axis), when the outcome turns on each axis with the chance given by its load."""
    return loads * success + (predicted - loads * on_axis)


class ResponseModel:
    """The model on one scale of levels."""

    def __init__(self, levels: Sequence[float] = DEFAULT_LEVELS) -> None:
        self.levels = np.array(levels, dtype=float)
        self.middle = (levels[0] + levels[-1]) / 2
        self.unit = (levels[-1] - levels[0]) / (2 * SPAN)
        self.grid = self.position(self.levels)
        self.prior = self.belief_around(self.middle, PRIOR_SPREAD * self.unit)
        steps = np.diff(self.grid)
        down = np.minimum(DRIFT / steps**2, 0.3)
        moves = np.diag(np.minimum(down + GROWTH / steps, 0.4), -1) + np.diag(down, 1)
        self.transition = moves + np.diag(1 - moves.sum(axis=0))
        # Skill that has wholly faded: lower, and less certain.
        lost = np.exp(-(((self.grid[:, None] - self.grid + FADED_DROP) / FADED_SPREAD) ** 2) / 2)
        self.fading = lost / lost.sum(axis=0)

    def faded(self, posterior: Floats, retention: Floats) -> Floats:
        """The belief `[level, track]` after time away, when each track has kept only a share of its skill."""
        result: Floats = retention * posterior + (1 - retention) * (self.fading @ posterior)
        return result

    def position(self, level: ArrayLike) -> Floats:
        result: Floats = (np.asarray(level, dtype=float) - self.middle) / self.unit
        return result

    def level(self, position: Floats) -> Floats:
        result: Floats = np.clip(position, -SPAN, SPAN) * self.unit + self.middle
        return result

    def belief_around(self, level: float, spread: float) -> Floats:
        """A bell curve over the levels that rules none of them out."""
        distances = ((self.levels - level) / spread) ** 2 / 2
        weights = np.exp(distances.min() - distances) + 1e-6
        result: Floats = weights / weights.sum()
        return result

    def parameters(self, difficulties: ArrayLike) -> Floats:
        """For tasks known only by the level at which a typical learner gets them right half the time."""
        positions = self.position(difficulties)
        parameters = np.zeros((len(positions), PARAMETERS))
        parameters[:, EASE], parameters[:, SLOPE] = -positions, 1.0
        return parameters

    def newcomers(self, learners: int, tracks: int) -> Learners:
        return Learners(
            offset=np.zeros(learners),
            offset_variance=np.full(learners, OFFSET_VARIANCE),
            scale=np.ones(learners),
            scale_variance=np.full(learners, SCALE_VARIANCE),
            form=np.zeros((learners, len(FORM_MEMORY))),
            last_track=np.full(learners, -1),
            posterior=np.repeat(self.prior[:, None], tracks, axis=1),
            axis_form=np.zeros((tracks, len(AXIS_FORM_MEMORY))),
            attempts=np.zeros(tracks),
        )

    def working_levels(self, state: Learners) -> Floats:
        """`[learner, axis]`: the difficulty at which success is even, from the posterior and the offset."""
        means = (self.grid @ state.posterior).reshape(len(state.offset), -1)
        return self.level(means + (state.offset / state.scale)[:, None])

    def success(
        self, ease: Floats, slope: Floats, scale: Floats, offset: Floats, shift: Floats | float
    ) -> Floats:
        """P(right | level) as `[level, ...]`, in the precision of its arguments."""
        result: Floats = np.multiply.outer(-self.grid.astype(ease.dtype), scale * slope)
        result -= scale * ease + slope * offset + shift
        np.exp(result.clip(-MAX_LOGIT, MAX_LOGIT, out=result), out=result)
        result += 1
        return np.reciprocal(result, out=result)

    def forecast(self, state: Learners, attempts: Attempts) -> Forecast:
        who, parameters = attempts.learners, attempts.parameters
        context, belief = state.context(who, attempts.tracks), state.posterior[:, attempts.tracks]
        shift = np.vecdot(parameters[:, CONTEXT], context)
        success = self.success(
            parameters[:, EASE], parameters[:, SLOPE], state.scale[who], state.offset[who], shift
        )
        on_axis = expect_over_levels(success, belief)
        predicted = np.bincount(attempts.owners, attempts.loads * on_axis)[attempts.owners]
        return Forecast(attempts, context, belief, success, on_axis, predicted.astype(float, copy=False))

    def update(self, state: Learners, forecast: Forecast, correct: Floats) -> None:
        """Take in one answer (from 0 to 1) for each attempt, in place. No learner may have two attempts.

        The levels follow Bayes' rule. The scale and offset are Gaussians, moved by one Newton step.
        """
        attempts, success, predicted = forecast.attempts, forecast.success, forecast.predicted
        who, tracks, owners, loads = attempts.learners, attempts.tracks, attempts.owners, attempts.loads
        right = correct[owners]
        mixed = mix_axes(success, forecast.on_axis, predicted, loads)
        posterior = forecast.belief * mixed**right * (1 - mixed) ** (1 - right)
        state.posterior[:, tracks] = self.transition @ (posterior / posterior.sum(axis=0))

        residual, variance = right - predicted, predicted * (1 - predicted)
        sensitivity = loads * forecast.belief * success * (1 - success)  # of `predicted`, to each logit
        total, slope = sensitivity.sum(axis=0), attempts.parameters[:, SLOPE]
        by_scale = slope * (self.grid @ sensitivity) + attempts.parameters[:, EASE] * total
        for mean, spread, by_row in (
            (state.offset, state.offset_variance, slope * total),
            (state.scale, state.scale_variance, by_scale),
        ):
            gradient = np.bincount(owners, by_row)[owners]
            narrowed = 1 / (1 / spread[who] + gradient**2 / variance)
            mean[who] += narrowed * gradient * residual / variance
            spread[who] = narrowed
        state.offset_variance[who] += OFFSET_DRIFT
        state.scale[who] = state.scale[who].clip(*SCALE_RANGE)

        state.form[who] = _fade(state.form[who], residual, FORM_MEMORY)
        state.axis_form[tracks] = _fade(state.axis_form[tracks], residual, AXIS_FORM_MEMORY)
        state.attempts[tracks] += 1
        state.last_track[who] = tracks
