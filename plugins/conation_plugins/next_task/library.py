"""The task library: read from a file, checked, and laid out as arrays."""

from __future__ import annotations

import difflib
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from conation.config.base import describe
from conation.errors import InputError, suggest
from conation.kernel.tasks import Floats, Integers
from conation.tables import Row, open_table, read_yaml
from conation_plugins.next_task.response import CONTEXT, EASE, SLOPE, Attempts, ResponseModel
from conation_plugins.next_task.settings import (
    DEFAULT_AXES,
    DEFAULT_LEVELS,
    MAX_AXES,
    MAX_TASKS,
    Exercise,
    label,
)

_REQUIRED = ("id", "axes", "difficulty")
_OPTIONAL = ("duration", "description", "rationale", "script", "contraindications", "regulation")
_ALIASES = {
    "id": ["task", "task id", "item", "item id", "name"],
    "axes": ["axis", "skill", "skills"],
    "difficulty": ["level"],
    "duration": ["minutes", "duration min", "duration (min)", "duration minutes", "duration (minutes)"],
    "contraindications": ["contraindication", "contraindicated", "contraindicated for", "not for"],
    "regulation": ["is regulation", "regulation task"],
}


def _task(fields: Any, where: str) -> Exercise:
    try:
        return Exercise.model_validate(fields)
    except ValidationError as error:
        raise InputError(f"{where}: {describe(error).replace('config: ', '')}") from None


def _fields(row: Row) -> dict[str, Any]:
    fields: dict[str, Any] = {name: row.required(name) for name in _REQUIRED}
    fields |= {name: row.text(name) or None for name in _OPTIONAL} | {"regulation": row.boolean("regulation")}
    if not re.search(r"^[^\W\d]|[:=]", fields["difficulty"]):
        fields["difficulty"] = row.number("difficulty")
    minutes = re.fullmatch(r"([\d.,]+) ?min(?:ute)?s?\.?", row.text("duration"), re.IGNORECASE)
    fields["duration"] = minutes[1].replace(",", ".") if minutes else row.number("duration")
    return fields


def _read_table(path: Path) -> Iterator[Exercise]:
    with open_table(path, required=_REQUIRED, optional=_OPTIONAL, aliases=_ALIASES) as table:
        absent = [name for name in _OPTIONAL if name not in table.columns]
        for name in table.extra:  # a misspelt column of contraindications must not pass for a remark
            if re.search("contra.?ind", name, re.IGNORECASE):
                raise InputError(
                    f"{path}: the column {name!r} would be ignored. "
                    "Put all of a task's conditions in one column named 'contraindications'."
                )
            if close := difflib.get_close_matches(name.casefold(), absent, n=1, cutoff=0.7):
                raise InputError(f"{path}: the column {name!r} is not known. Did you mean {close[0]!r}?")
        yield from (_task(_fields(row), f"{path}, line {row.line}") for row in table)


def _read_yaml(path: Path) -> Iterator[Exercise]:
    data = read_yaml(path)
    listed = data["tasks"] if isinstance(data, dict) and list(data) == ["tasks"] else data
    if not isinstance(listed, list):
        raise InputError(f"{path} does not hold a list of tasks. Start each with '- id: ...'.")
    return (_task(fields, f"{path}, task {number}") for number, fields in enumerate(listed, 1))


def read_tasks(path: str | Path) -> list[Exercise]:
    """The tasks of a YAML file, or of a table with the columns id, axes and difficulty."""
    path = Path(path)
    tasks = _read_yaml(path) if path.suffix.casefold() in (".yaml", ".yml") else _read_table(path)
    return list(islice(tasks, MAX_TASKS + 1))


def check_spellings(conditions: Iterable[str], declared: Collection[str]) -> None:
    """Refuse two conditions that are a slip of the keyboard apart: a flag for one would miss the other's tasks."""
    seen: dict[str, str] = {}
    for name in conditions:
        slips = [name[:at] + name[at + 1 :] for at, letter in enumerate(name) if not letter.isdigit()]
        for form in (name, *slips * (len(name) > 4)):
            if (other := seen.setdefault(form, name)) != name and not (
                name in declared and other in declared
            ):
                raise InputError(
                    f"The conditions {other!r} and {name!r} are nearly the same. Spell them alike "
                    "or, if they differ, list both under plugins.next_task.conditions."
                )


def _choose_axes(tasks: Sequence[Exercise]) -> tuple[str, ...]:
    used = tuple(dict.fromkeys(axis for task in tasks for axis in task.axes))
    return used if set(used).isdisjoint(DEFAULT_AXES) else DEFAULT_AXES


def _check(tasks: Sequence[Exercise], axes: Sequence[str], levels: Sequence[float]) -> None:
    if not 0 < len(tasks) <= MAX_TASKS or len(axes) > MAX_AXES:
        raise InputError(
            f"The library has {len(tasks):,} tasks on {len(axes):,} axes. "
            f"Give 1 to {MAX_TASKS:,} tasks on up to {MAX_AXES:,} axes."
        )
    [(name, count)] = Counter(task.id.casefold() for task in tasks).most_common(1)
    if count > 1:
        raise InputError(f"The library has {count} tasks with the id {name!r}. Give each its own.")
    known = set(axes)
    for task in tasks:
        for axis in task.axes:
            if axis not in known:
                raise InputError(
                    f"Task {task.id!r}: the axis {axis!r} is not known. {suggest(axis, axes)} "
                    "Or list your own under plugins.next_task.axes."
                )
            if not levels[0] <= task.difficulty_on(axis) <= levels[-1]:
                raise InputError(
                    f"Task {task.id!r}: difficulty is {task.difficulty_on(axis):g}. Give a level from "
                    f"{levels[0]:g} to {levels[-1]:g}, or list your own under plugins.next_task.levels."
                )


class TaskLibrary:
    """Tasks as arrays. A row is one task on one axis; a task's rows are adjacent, the main one last."""

    def __init__(
        self, tasks: Sequence[Exercise], axes: Sequence[str] = (), levels: Sequence[float] = DEFAULT_LEVELS
    ) -> None:
        self.tasks = tuple(tasks)
        self.axes = tuple(map(label, axes)) or _choose_axes(tasks)
        _check(tasks, self.axes, levels)
        self.model = ResponseModel(levels)
        self.task_index = {task.id: index for index, task in enumerate(tasks)}
        self.axis_index = {axis: index for index, axis in enumerate(self.axes)}

        rows = [
            (index, self.axis_index[axis], weight, task.difficulty_on(axis))
            for index, task in enumerate(tasks)
            for axis, weight in sorted(task.axes.items(), key=lambda item: -item[1])[::-1]
        ]
        self.row_task, self.row_axis, weights, difficulties = map(np.array, zip(*rows, strict=True))
        self.bounds = np.searchsorted(self.row_task, np.arange(len(tasks) + 1))
        self.main_row = self.bounds[1:] - 1
        self.mixed = len(rows) > len(tasks)
        """Whether any task draws on more than one axis."""
        weights = weights / weights[self.main_row][self.row_task]
        self.load = (weights / self.by_task(weights)[self.row_task]).astype(np.float32)
        self.direction = (weights / np.sqrt(self.by_task(weights**2))[self.row_task]).astype(np.float32)

        self.main_axis = self.row_axis[self.main_row]
        self.difficulty = np.maximum.reduceat(difficulties, self.bounds[:-1])
        """As stated, on each task's hardest axis. The safety rules go by this, whatever a fit says."""
        self.duration = np.array([task.duration for task in tasks])
        self.regulation = np.array([task.regulation for task in tasks])
        self.contraindicated: dict[str, list[int]] = {}
        for index, task in enumerate(tasks):
            for condition in task.contraindications:
                self.contraindicated.setdefault(condition, []).append(index)
        self.stated = self.model.parameters(difficulties)
        self.use(self.stated)

    def use(self, parameters: Floats) -> None:
        """Set the response model's parameters, `[row, parameter]`."""
        self.parameters = parameters
        self.ease, self.slope = (parameters[:, column].astype(np.float32) for column in (EASE, SLOPE))
        weights = parameters[:, CONTEXT]
        self.context_weights = weights.astype(np.float32) if weights.any() else None

    def by_task(self, rows: Floats) -> Floats:
        """Sum the last axis over each task's rows."""
        return np.add.reduceat(rows, self.bounds[:-1], axis=-1) if self.mixed else rows

    def attempts(self, learners: Integers, tasks: Integers) -> Attempts:
        """These learners at these tasks, where each learner has a track for every axis."""
        widths = self.bounds[tasks + 1] - self.bounds[tasks]
        owners = np.repeat(np.arange(len(tasks)), widths)
        rows = np.arange(len(owners)) + (self.bounds[tasks + 1] - widths.cumsum())[owners]
        tracks = learners[owners] * len(self.axes) + self.row_axis[rows]
        return Attempts(learners[owners], tracks, self.parameters[rows], owners, self.load[rows])
