"""Fits a library to logged answers, and applies a stored fit."""

from __future__ import annotations

import copy
from collections.abc import Iterable
from typing import Any

import numpy as np

from conation.errors import InputError, suggest
from conation.store import Store
from conation_plugins.next_task.fitting import Answers, adjusted, fit_tasks
from conation_plugins.next_task.learner import Data
from conation_plugins.next_task.ledger import decisions_of, learners_of
from conation_plugins.next_task.library import TaskLibrary
from conation_plugins.next_task.logs import FilePath, entries, key, open_log
from conation_plugins.next_task.response import CONTEXT, EASE, PARAMETERS, SLOPE

MIN_ANSWERS = 100
"""Fewer would move the whole library by chance."""

Answer = tuple[str, int, float]
"""Learner, the task's place in the library, and the answer's grade from 0 to 1."""


class FittedTask(Data):
    task: str
    answers: int
    stated: float
    fitted: float


def read_answers(path: FilePath, library: TaskLibrary) -> list[Answer]:
    places = {key(task.id): place for place, task in enumerate(library.tasks)}
    answers: list[Answer] = []
    with open_log(path, skills=False) as table:
        for learner, item, _, correct in entries(table):
            if (place := places.get(key(item))) is None:
                raise InputError(
                    f"{path}: the library has no task {item!r}. {suggest(item, library.task_index)}"
                )
            if correct is not None:
                answers.append((learner, place, correct))
    return answers


def recorded_answers(store: Store, tenant: str, library: TaskLibrary) -> list[Answer]:
    return [
        (
            user,
            library.task_index[made.task.id],
            float(made.outcome == "correct") if made.grade is None else made.grade,
        )
        for user in learners_of(store, tenant)
        for made in decisions_of(store, tenant, user)
        if made.task and made.task.id in library.task_index and made.outcome not in (None, "refused")
    ]


def _ratings(library: TaskLibrary) -> list[list[Any]]:
    """What a fit of each task rests on. If the rating is edited, that task's fit no longer applies."""
    axes, eases = library.main_axis.tolist(), library.stated[library.main_row, EASE].tolist()
    return [[library.axes[axis], ease] for axis, ease in zip(axes, eases, strict=True)]


def calibrate(library: TaskLibrary, log: Iterable[Answer]) -> tuple[dict[str, Any], list[FittedTask]]:
    """The fit as JSON, and the difficulty that it gives each task that was answered."""
    learners: dict[str, int] = {}
    rows = [(learners.setdefault(learner, len(learners)), task, correct) for learner, task, correct in log]
    if len(rows) < MIN_ANSWERS:
        raise InputError(f"There are {len(rows)} answers to fit. Record or give at least {MIN_ANSWERS}.")
    who, tasks, correct = map(np.array, zip(*rows, strict=True))
    stated, model = library.stated[library.main_row], library.model
    fit = fit_tasks(
        model, Answers(who, tasks, library.main_axis[tasks], 1.0 * correct), stated, library.main_axis
    )
    fitted = adjusted(stated, fit.by_task)
    evens = model.level(-(fitted[:, EASE] + fitted[:, CONTEXT] @ fit.typical_context) / fitted[:, SLOPE])
    counts, ratings, rated = np.bincount(tasks), _ratings(library), model.level(-stated[:, EASE])
    answered = [(int(place), library.tasks[place].id) for place in np.flatnonzero(counts)]
    stored = {
        "shared": fit.shared.tolist(),
        "axes": dict(zip(library.axes, fit.by_axis.tolist(), strict=False)),
        "tasks": {id: [ratings[place], fit.by_task[place].tolist()] for place, id in answered},
    }
    return stored, [
        FittedTask(task=id, answers=int(counts[place]), stated=rated[place], fitted=evens[place])
        for place, id in answered
    ]


def calibrated(library: TaskLibrary, stored: dict[str, Any]) -> TaskLibrary:
    """A copy of the library that predicts with a stored fit."""
    changes = np.empty((len(library.tasks), PARAMETERS))
    for place, (task, rating) in enumerate(zip(library.tasks, _ratings(library), strict=True)):
        fitted_on, own = stored["tasks"].get(task.id, (None, None))
        changes[place] = own if fitted_on == rating else stored["axes"].get(rating[0], stored["shared"])
    result = copy.copy(library)
    result.use(adjusted(library.stated, changes[library.row_task]))
    return result
