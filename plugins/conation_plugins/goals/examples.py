"""The goals and their labelled texts, from the config and its files."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from conation.config import Goal, Goals
from conation.errors import ConfigError, suggest
from conation.tables import open_table

MAX_GOALS = 10_000
MAX_EXAMPLES = 200_000

Labelled = tuple[str, str | None]
"""A text and its goal. None is out of scope."""


@dataclass
class Examples:
    goals: dict[str, Goal] = field(default_factory=dict)
    described: list[Labelled] = field(default_factory=list)
    """Each goal's name and description."""
    written: list[Labelled] = field(default_factory=list)
    calibration: list[Labelled] = field(default_factory=list)


def read_examples(config: Goals) -> Examples:
    """Names that differ only in letter case are one goal, spelt as it was first met."""
    examples, spelt = Examples(), {}
    for goal in config.items:
        if goal.name.casefold() in spelt:
            raise ConfigError(f"goals.items: {goal.name!r} is listed twice. Merge the two.")
        examples.goals[goal.name], spelt[goal.name.casefold()] = goal, goal.name
        examples.written += [(text, goal.name) for text in goal.examples if text.strip()]
    for text, stated, _ in _rows(config.file):
        name = spelt.setdefault(stated.casefold(), stated) if stated else None
        if name is not None and name not in examples.goals:
            examples.goals[name] = Goal(name=name)
        examples.written.append((text, name))
    for text, stated, line in _rows(config.calibration):
        if stated and stated.casefold() not in spelt:
            raise ConfigError(
                f"goals.calibration: line {line} of {config.calibration} has the goal {stated!r}, "
                f"which has no examples. {suggest(stated, examples.goals)}"
            )
        examples.calibration.append((text, spelt.get(stated.casefold())))
    if config.file and not examples.goals:
        raise ConfigError(f"goals.file: {config.file} names no goal. Add rows of text,goal under the header.")
    if len(examples.goals) > MAX_GOALS or len(examples.written) + len(examples.calibration) > MAX_EXAMPLES:
        raise ConfigError(f"goals: keep to {MAX_GOALS:,} goals and {MAX_EXAMPLES:,} examples.")
    for goal in examples.goals.values():
        examples.described += [(text, goal.name) for text in (goal.spoken_name, goal.description) if text]
    return examples


def _rows(path: Path | None) -> Iterator[tuple[str, str, int]]:
    if path is not None:
        with open_table(path, required=["text", "goal"]) as table:
            for row in table:
                yield row.required("text"), row.text("goal"), row.line
