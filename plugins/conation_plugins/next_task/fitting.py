"""Fits the tasks' parameters to a log of answers, and replays a log through the response model."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from conation.kernel.tasks import Floats, Integers, expect_over_levels
from conation_plugins.next_task.response import (
    EASE,
    PARAMETERS,
    SLOPE,
    Attempts,
    Forecast,
    Learners,
    ResponseModel,
)

ROUNDS = 5
MAX_FITTED_ANSWERS = 5000
"""For each learner. Their answers are replayed one after another, so a longer history only costs time."""
MIN_SLOPE = 0.05

# Prior precisions of ease, slope and the context's weights: a task stays near the mean of its axis.
_TASK_PRECISION = np.array([1.3, 20.0, *[10.0] * (PARAMETERS - 2)])
_AXIS_PRECISION = np.array([1.5, 20.0, *[20.0] * (PARAMETERS - 2)])
_SHARED_PRECISION = np.array([1.0, *[10.0] * (PARAMETERS - 1)])


@dataclass(frozen=True, slots=True)
class Answers:
    """A log, oldest first, with its learners, tasks and axes numbered from zero."""

    learners: Integers
    tasks: Integers
    axes: Integers
    correct: Floats
    """0, 1, or NaN where the answer is not known."""

    def where(self, rows: np.ndarray) -> Answers:
        return Answers(self.learners[rows], self.tasks[rows], self.axes[rows], self.correct[rows])

    def turns(self) -> Integers:
        """How many rows of the same learner come before each row."""
        order = np.argsort(self.learners, kind="stable")
        grouped = self.learners[order]
        turns = np.empty_like(order)
        turns[order] = np.arange(len(order)) - np.searchsorted(grouped, grouped)
        return turns


@dataclass(frozen=True, slots=True)
class TaskFit:
    """What a log says, as changes to the parameters assumed beforehand."""

    by_task: Floats
    by_axis: Floats
    """For a task that the log does not have."""
    shared: Floats
    """For an axis that the log does not have."""
    typical_context: Floats


def adjusted(parameters: Floats, changes: Floats) -> Floats:
    result = parameters + changes
    result[:, SLOPE] = np.maximum(result[:, SLOPE], MIN_SLOPE)
    return result


def _replay(
    model: ResponseModel, answers: Answers, parameters: Floats
) -> Iterator[tuple[Integers, Learners, Forecast]]:
    """Every learner's first row, then every learner's second, and so on, each before its answer is seen."""
    pairs, tracks = np.unique(answers.learners * (answers.axes.max() + 1) + answers.axes, return_inverse=True)
    state = model.newcomers(int(answers.learners.max()) + 1, len(pairs))
    turns = answers.turns()
    order = np.argsort(turns, kind="stable")

    def forecast(rows: Integers) -> Forecast:
        attempts = Attempts.on_one_axis(answers.learners[rows], tracks[rows], parameters[answers.tasks[rows]])
        return model.forecast(state, attempts)

    for start, stop in pairwise([0, *np.bincount(turns).cumsum().tolist()]):
        rows = order[start:stop]
        expected = forecast(rows)
        yield rows, state, expected
        if (unknown := np.isnan(answers.correct[rows])).any():
            rows = rows[~unknown]
            expected = forecast(rows)
        model.update(state, expected, answers.correct[rows])


def predict_answers(model: ResponseModel, answers: Answers, parameters: Floats) -> Floats:
    """The chance that each row is right, from that learner's earlier rows alone."""
    predicted = np.empty(len(answers.correct))
    if len(predicted):
        for rows, _, forecast in _replay(model, answers, parameters):
            predicted[rows] = forecast.predicted
    return predicted


def _features(model: ResponseModel, answers: Answers, parameters: Floats) -> Floats:
    """`[row, parameter]`, such that a row's predicted logit is about features · parameters."""
    features = np.empty((len(answers.correct), PARAMETERS))
    for rows, state, forecast in _replay(model, answers, parameters):
        who = forecast.attempts.learners
        scale, mean = state.scale[who], model.grid @ forecast.belief
        variance = expect_over_levels((model.grid[:, None] - mean) ** 2, forecast.belief)
        # Doubt about the level flattens the curve (the probit approximation).
        flattening = (
            1 + np.pi / 8 * variance * (scale * forecast.attempts.parameters[:, SLOPE]) ** 2
        ) ** -0.5
        columns = np.column_stack([scale, scale * mean + state.offset[who], forecast.context])
        features[rows] = columns * flattening[:, None]
    return features


def _regress(features: Floats, answers: Answers, assumed: Floats, axes: Integers, start: Floats) -> Floats:
    """Penalised logistic regression. The result has a row for each task, then each axis, then one for all."""
    from scipy.optimize import minimize
    from scipy.sparse import csr_array
    from scipy.special import expit

    (rows, width), tasks = features.shape, len(assumed)
    columns = (answers.tasks[:, None] * width + np.arange(width)).ravel()
    design = csr_array((features.ravel(), columns, np.arange(rows + 1) * width), shape=(rows, tasks * width))
    parents = np.column_stack([np.arange(tasks), tasks + axes, np.full(tasks, len(start) - 1)]).ravel()
    pooling = csr_array((np.ones(3 * tasks), parents, np.arange(tasks + 1) * 3), shape=(tasks, len(start)))
    counts = [tasks, len(start) - tasks - 1, 1]
    precision = np.repeat([_TASK_PRECISION, _AXIS_PRECISION, _SHARED_PRECISION], counts, axis=0)[:, :width]
    # Measuring each parameter in its own standard error lets L-BFGS settle in a few steps.
    curvature = np.bincount(columns, features.ravel() ** 2 / 6, tasks * width).reshape(tasks, width)
    units = (pooling.T @ curvature + precision) ** -0.5

    def loss(flat: Floats) -> tuple[float, Floats]:
        changes = flat.reshape(start.shape) * units
        logits = design @ (assumed + pooling @ changes).ravel()
        predicted = expit(logits)
        gradient = pooling.T @ (design.T @ (predicted - answers.correct)).reshape(tasks, width)
        misfit = -np.log(np.abs(1 - answers.correct - predicted) + 1e-300).sum()
        penalty = (precision * changes**2).sum() / 2
        return float(misfit + penalty), ((gradient + precision * changes) * units).ravel()

    found = minimize(
        loss, (start / units).ravel(), jac=True, method="L-BFGS-B", options={"maxiter": 20, "maxcor": 5}
    )
    result: Floats = found.x.reshape(start.shape) * units
    return result


def fit_tasks(model: ResponseModel, answers: Answers, assumed: Floats, axes: Integers) -> TaskFit:
    """Alternate between following each learner through the log and refitting the tasks to what was seen.

    Args:
        assumed: `[task, parameter]`. A task with few answers stays near these.
        axes: Each task's axis.
    """
    answers = answers.where(~np.isnan(answers.correct))
    answers = answers.where(answers.turns() < MAX_FITTED_ANSWERS)
    tasks = len(assumed)
    changes: Floats = np.zeros((tasks + int(axes.max()) + 2, PARAMETERS))

    def by_task() -> Floats:
        result: Floats = changes[:tasks] + changes[tasks + axes] + changes[-1]
        return result

    ease = slice(EASE, EASE + 1)
    changes[:, ease] = _regress(
        np.ones((len(answers.correct), 1)), answers, assumed[:, ease], axes, changes[:, ease]
    )
    for _ in range(ROUNDS):
        features = _features(model, answers, adjusted(assumed, by_task()))
        changes = _regress(features, answers, assumed, axes, changes)
    typical = features[:, 2:].mean(axis=0) / features[:, EASE].mean()
    return TaskFit(by_task(), changes[tasks:-1] + changes[-1], changes[-1], typical)
