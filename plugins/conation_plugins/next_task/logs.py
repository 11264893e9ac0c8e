"""Logs of answers as files: `learner,item,skill,correct`, oldest first."""

from __future__ import annotations

import math
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from os import PathLike

import numpy as np

from conation.errors import InputError
from conation.tables import Row, Table, open_table, write_table
from conation_plugins.next_task.fitting import Answers, adjusted, fit_tasks, predict_answers
from conation_plugins.next_task.response import ResponseModel

FilePath = str | PathLike[str]
Entry = tuple[str, str, str, bool | None]
"""Learner, item, skill, and whether the answer was right."""

MAX_ROWS = 5_000_000
PREDICTION = "p_correct"


def key(name: str) -> str:
    """What is left of an item's or a skill's name without its case, the width of its letters or a full stop."""
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".")


def open_log(path: FilePath, *, skills: bool = True) -> AbstractContextManager[Table]:
    required = ["learner", "item", *["skill"] * skills, "correct"]
    return open_table(path, required=required, optional=[PREDICTION, *["skill"] * (not skills)])


def entries(rows: Iterable[Row]) -> Iterator[Entry]:
    for count, row in enumerate(rows):
        if count == MAX_ROWS:
            raise row.error("learner", f"is past the limit of {MAX_ROWS:,} rows. Split the log by course.")
        yield row.required("learner"), row.required("item"), row.text("skill"), row.boolean("correct")


@dataclass(slots=True)
class Numbering:
    """Numbers tasks and skills in the order in which logs show them. A task is an item under one skill."""

    tasks: dict[tuple[str, int], int] = field(default_factory=dict)
    skills: dict[str, int] = field(default_factory=dict)

    def read(self, log: Iterable[Entry]) -> Answers:
        learners: dict[str, int] = {}

        def numbered() -> Iterator[tuple[int, int, int, float]]:
            for learner, item, skill, correct in log:
                axis = self.skills.setdefault(key(skill), len(self.skills))
                task = self.tasks.setdefault((key(item), axis), len(self.tasks))
                who = learners.setdefault(learner, len(learners))
                yield who, task, axis, math.nan if correct is None else correct

        rows = np.fromiter(numbered(), dtype="i8,i8,i8,f8")
        return Answers(*(rows[name].copy() for name in ("f0", "f1", "f2", "f3")))

    def axes(self) -> np.ndarray:
        return np.array([axis for _, axis in self.tasks], dtype=np.int64)


def predict_log(log: FilePath, train: FilePath, out: FilePath) -> tuple[int, int]:
    """Fit the tasks on `train`, and write each row of `log` with `p_correct`, from earlier rows alone.

    Returns how many rows there were, and how many of them are of items that were not fitted.
    """
    model, numbering = ResponseModel(), Numbering()
    with open_log(train) as table:
        training = numbering.read(entries(table))
    if np.isnan(training.correct).all():
        raise InputError(f"{train} has no answers to fit. Give it rows with 0 or 1 under 'correct'.")
    fitted_axes = numbering.axes()
    with open_log(log) as table:
        rows = list(table)
        answers = numbering.read(entries(rows))
        assumed = model.parameters(np.full(len(numbering.tasks), model.middle))
        fit = fit_tasks(model, training, assumed[: len(fitted_axes)], fitted_axes)
        new_axes = np.minimum(numbering.axes()[len(fitted_axes) :], len(fit.by_axis))
        changes = np.vstack([fit.by_task, np.vstack([fit.by_axis, fit.shared])[new_axes]])
        predicted = predict_answers(model, answers, adjusted(assumed, changes))
        kept = [index for index, name in enumerate(table.columns) if name != PREDICTION]
        with write_table(out, [*(table.header[index] for index in kept), PREDICTION], like=table) as write:
            for row, chance in zip(rows, predicted.round(7).tolist(), strict=True):
                write([*(row.cells[index] for index in kept), chance])
    return len(rows), int((answers.tasks >= len(fitted_axes)).sum())
