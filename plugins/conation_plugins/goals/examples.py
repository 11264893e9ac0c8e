"""The goals and their labelled texts, from the config and its files."""

from __future__ import annotations

import logging
import re
from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from conation.config import Goal, Goals
from conation.embedding import Embedder
from conation.errors import ConfigError, suggest
from conation.reading.language import Language
from conation.tables import open_table
from conation_plugins.goals import formats
from conation_plugins.goals.moves import MoveFinder

log = logging.getLogger("conation")

MAX_GOALS = 10_000
MAX_EXAMPLES = 200_000
NO_GOAL = re.compile(
    r"|[-–—]|#?n/?a|nan|null|none|oos|(?:out[ _-]of[ _-]scope|nlu_fallback)(?:/.*)?", re.IGNORECASE
)

ANSWER = "goal_answer"
"""A table's optional column for the answer of a row's goal."""

Labelled = tuple[str, str | None]
"""A text and its goal. None is out of scope."""


@dataclass
class Examples:
    goals: dict[str, Goal] = field(default_factory=dict)
    described: list[Labelled] = field(default_factory=list)
    """Each goal's name, title and description. A name such as `F0012` says nothing, and is left out."""
    written: list[Labelled] = field(default_factory=list)
    calibration: list[Labelled] = field(default_factory=list)
    moves: dict[str, list[str]] = field(default_factory=dict)
    """The owner's sentences for each kind of message that is no request, such as `details` or `greeting`."""
    spellings: dict[str, str] = field(default_factory=dict)
    """Each goal's name, by that name or a former one in lower case."""
    tables: dict[Labelled, str] = field(default_factory=dict)
    """The name of the table that each example first came from, if one did."""

    def add(self, goal: Goal) -> None:
        """Add a goal and its examples. If it is known already, it gains only what it lacked."""
        name = None
        if not means_no_goal(goal.name, self.spellings):
            name = self.spellings.setdefault(goal.name.casefold(), goal.name)
            known = self.goals.setdefault(name, goal)
            if known is not goal:
                lacked = {key: getattr(known, key) or getattr(goal, key) for key in ("description", "answer")}
                self.goals[name] = known.model_copy(update=lacked)
        self.written += [(text, name) for text in goal.examples if text.strip()]


def means_no_goal(label: str, declared: Container[str]) -> bool:
    """Whether a label marks a request as out of scope. `declared` holds the goals' names in lower case."""
    return label.casefold() not in declared and NO_GOAL.fullmatch(label) is not None


def read_examples(
    config: Goals, language: Language | None = None, embedder: Embedder | None = None
) -> Examples:
    """Names that differ only in letter case are one goal, spelt as it was first met."""
    examples = Examples()
    spelt = examples.spellings
    for goal in config.items:
        if goal.name.casefold() in spelt:
            raise ConfigError(f"goals.items: {goal.name!r} is listed twice. Merge the two.")
        spelt[goal.name.casefold()] = goal.name
        examples.add(goal)
    for goal in config.items:
        for former in goal.formerly:
            spelt.setdefault(former.casefold(), goal.name)
    imported = formats.Imported()
    for path in config.files:
        _read_file(path, examples, imported, is_alone=config.sources == [path])
    for route in imported.routes:
        examples.add(route)
    if imported.annotated:
        _add_intents(examples, list(imported.intents()), MoveFinder(language or Language(), embedder))
    for text, stated, _, line in _rows(config.calibration):
        if stated.casefold() not in spelt and not means_no_goal(stated, spelt):
            raise ConfigError(
                f"goals.calibration: line {line} of {config.calibration} has the goal {stated!r}, "
                f"which has no examples. {suggest(stated, examples.goals)}"
            )
        examples.calibration.append((text, spelt.get(stated.casefold())))
    if config.file and not (examples.goals or examples.moves):
        raise ConfigError(
            f"goals.file: {', '.join(map(str, config.sources))} names no goal. "
            "Add rows of text,goal under a header, or intents with examples."
        )
    if len(examples.goals) > MAX_GOALS or len(examples.written) + len(examples.calibration) > MAX_EXAMPLES:
        raise ConfigError(f"goals: keep to {MAX_GOALS:,} goals and {MAX_EXAMPLES:,} examples.")
    exemplified = {name for _, name in examples.written}
    for goal in examples.goals.values():
        is_code = sum(map(str.isdigit, goal.name)) > 1 and (goal.description or goal.name in exemplified)
        texts = dict.fromkeys((None if is_code else goal.spoken_name, goal.title, goal.description))
        examples.described += [(text, goal.name) for text in texts if text]
    return examples


def _read_file(path: Path, examples: Examples, imported: formats.Imported, *, is_alone: bool) -> None:
    """One file among several may hold something else, such as Rasa's stories."""
    if path.suffix.lower() in formats.SUFFIXES:
        if not imported.read(path) and is_alone:
            raise ConfigError(
                f"goals.file: {path} has neither `nlu` (Rasa) nor `routes` (semantic-router). Add one."
            )
        return
    known, spelt = set(examples.written), examples.spellings
    for text, stated, answer, _ in _rows(path):
        if (answer or stated.casefold() not in spelt) and not means_no_goal(stated, spelt):
            examples.add(Goal(name=stated, answer=answer or None))
        # A repeat from another file, such as an export, would pass for a well-predicted request in the fit.
        if (row := (text, spelt.get(stated.casefold()))) not in known:
            examples.written.append(row)
            examples.tables[row] = path.name


def _add_intents(examples: Examples, intents: list[formats.Intent], finder: MoveFinder) -> None:
    """An intent that the config or another file names, or that has an answer, is always a goal."""
    names, spelt = {intent.goal.name for intent in intents}, examples.spellings
    moves, left_out = [], []
    for intent in intents:
        goal = intent.goal
        if goal.name.casefold() in spelt or means_no_goal(goal.name, spelt):
            examples.add(goal)
        elif not goal.examples or ("+" in goal.name and names.issuperset(goal.name.split("+"))):
            left_out.append(goal.name)
        elif not goal.answer and (kind := finder.kind(intent)):
            examples.moves.setdefault(kind, []).extend(goal.examples)
            moves.append(f"{goal.name} ({kind})")
        else:
            examples.add(goal)
    if moves:
        log.warning(
            "These intents are read as moves in the dialogue, and are not goals: %s. "
            "To keep one as a goal, name it under goals.items.",
            ", ".join(moves),
        )
    if left_out:
        log.warning(
            "These intents have no examples or join others, and are left out: %s.", ", ".join(left_out)
        )


def _rows(path: Path | None) -> Iterator[tuple[str, str, str, int]]:
    if path is not None:
        with open_table(path, required=["text", "goal"], optional=[ANSWER]) as table:
            for row in table:
                yield row.required("text"), row.text("goal"), row.text(ANSWER), row.line
