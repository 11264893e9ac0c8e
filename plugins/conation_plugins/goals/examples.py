"""The goals and their labelled texts, from the config and its files."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from conation.config import Goal, Goals
from conation.errors import ConfigError, suggest
from conation.tables import open_table
from conation_plugins.goals import formats

MAX_GOALS = 10_000
MAX_EXAMPLES = 200_000
NO_GOAL = re.compile(
    r"|[-–—]|#?n/?a|nan|null|none|oos|(?:out[ _-]of[ _-]scope|nlu_fallback)(?:/.*)?", re.IGNORECASE
)

Labelled = tuple[str, str | None]
"""A text and its goal. None is out of scope."""


@dataclass
class Examples:
    goals: dict[str, Goal] = field(default_factory=dict)
    described: list[Labelled] = field(default_factory=list)
    """Each goal's name, title and description. A name such as `F0012` says nothing, and is left out."""
    written: list[Labelled] = field(default_factory=list)
    calibration: list[Labelled] = field(default_factory=list)

    def declare(self, goal: Goal, spelt: dict[str, str]) -> str:
        """Add a goal unless it is known, and return its name."""
        name = spelt.setdefault(goal.name.casefold(), goal.name)
        self.goals.setdefault(name, goal)
        return name


def means_no_goal(label: str, declared: Container[str]) -> bool:
    """Whether a label marks a request as out of scope. `declared` holds the goals' names in lower case."""
    return label.casefold() not in declared and NO_GOAL.fullmatch(label) is not None


def read_examples(config: Goals) -> Examples:
    """Names that differ only in letter case are one goal, spelt as it was first met."""
    examples = Examples()
    spelt: dict[str, str] = {}
    for goal in config.items:
        if goal.name.casefold() in spelt:
            raise ConfigError(f"goals.items: {goal.name!r} is listed twice. Merge the two.")
        examples.declare(goal, spelt)
        examples.written += [(text, goal.name) for text in goal.examples if text.strip()]
    if config.file and config.file.suffix.lower() in formats.SUFFIXES:
        for goal in formats.read_goals(config.file):
            name = None if means_no_goal(goal.name, spelt) else examples.declare(goal, spelt)
            examples.written += [(text, name) for text in goal.examples if text.strip()]
    else:
        for text, stated, _ in _rows(config.file):
            name = spelt.get(stated.casefold())
            if name is None and not means_no_goal(stated, spelt):
                name = examples.declare(Goal(name=stated), spelt)
            examples.written.append((text, name))
    for text, stated, line in _rows(config.calibration):
        if stated.casefold() not in spelt and not means_no_goal(stated, spelt):
            raise ConfigError(
                f"goals.calibration: line {line} of {config.calibration} has the goal {stated!r}, "
                f"which has no examples. {suggest(stated, examples.goals)}"
            )
        examples.calibration.append((text, spelt.get(stated.casefold())))
    if config.file and not examples.goals:
        raise ConfigError(f"goals.file: {config.file} names no goal. Add rows of text,goal under the header.")
    if len(examples.goals) > MAX_GOALS or len(examples.written) + len(examples.calibration) > MAX_EXAMPLES:
        raise ConfigError(f"goals: keep to {MAX_GOALS:,} goals and {MAX_EXAMPLES:,} examples.")
    exemplified = {name for _, name in examples.written}
    for goal in examples.goals.values():
        is_code = sum(map(str.isdigit, goal.name)) > 1 and (goal.description or goal.name in exemplified)
        texts = dict.fromkeys((None if is_code else goal.spoken_name, goal.title, goal.description))
        examples.described += [(text, goal.name) for text in texts if text]
    return examples


def _rows(path: Path | None) -> Iterator[tuple[str, str, int]]:
    if path is not None:
        with open_table(path, required=["text", "goal"]) as table:
            for row in table:
                yield row.required("text"), row.text("goal"), row.line
