"""The goals and their labelled texts, from the config and its files."""

from __future__ import annotations

import logging
import re
from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

from conation.config import Goal, Goals
from conation.embedding import Embedder
from conation.errors import ConfigError, InputError, suggest
from conation.reading.language import Language
from conation.tables import Table, open_tables, unpacking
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

Example = tuple[str, str, str, int]
"""A table's text, its goal as stated, that goal's answer, and its line."""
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
    project = formats.Project()
    if unread := _read_files(config, examples, project):
        log.warning("goals.file: %s", _not_understood(unread))
    for goal in project.goals:
        examples.add(goal)
    if project.intents:
        _add_intents(examples, project, MoveFinder(language or Language(), embedder))
    for text, stated, _, line in _labelled(config.calibration):
        if stated.casefold() not in spelt and not means_no_goal(stated, spelt):
            raise ConfigError(
                f"goals.calibration: line {line} of {config.calibration} has the goal {stated!r}, "
                f"which has no examples. {suggest(stated, examples.goals)}"
            )
        examples.calibration.append((text, spelt.get(stated.casefold())))
    is_alone = len(config.sources) == 1 and config.sources[0].suffix.lower() in formats.SUFFIXES
    is_useless = is_alone and not (project.goals or project.intents)
    if is_useless or (config.file and not (examples.goals or examples.moves)):
        raise ConfigError(
            f"goals.file: {', '.join(map(str, config.sources))} names no goal. It has neither `nlu` with "
            "examples, `flows` or `routes`, nor rows of text,goal under a header. Add some."
            + (f" {_not_understood(unread)}" if unread else "")
        )
    if len(examples.goals) > MAX_GOALS or len(examples.written) + len(examples.calibration) > MAX_EXAMPLES:
        raise ConfigError(f"goals: keep to {MAX_GOALS:,} goals and {MAX_EXAMPLES:,} examples.")
    exemplified = {name for _, name in examples.written}
    for goal in examples.goals.values():
        is_code = sum(map(str.isdigit, goal.name)) > 1 and (goal.description or goal.name in exemplified)
        texts = dict.fromkeys((None if is_code else goal.spoken_name, goal.title, goal.description))
        examples.described += [(text, goal.name) for text in texts if text]
    return examples


def _read_files(config: Goals, examples: Examples, project: formats.Project) -> list[str]:
    """It returns the names of the files that were not understood."""
    unread, readable = [], set(config.files)
    for path in config.listing:
        suffix, is_named = path.suffix.lower(), path in config.sources
        if path not in readable:
            unread.append(str(path))
        elif suffix in formats.SUFFIXES:
            unread += [] if formats.read(path, project) else [str(path)]
        elif suffix == ".zip":
            unread += _read_archive(path, examples, project) if is_named else [str(path)]
        else:
            try:
                for table in open_tables(path, required=["text"], optional=["goal", ANSWER, "answer"]):
                    _add_table(examples, table, path.name)
            except InputError as error:
                if is_named or suffix != ".xlsx":  # a folder's workbook may be about anything
                    raise
                log.warning("goals.file: %s", error)
    return unread


def _read_archive(path: Path, examples: Examples, project: formats.Project) -> list[str]:
    with TemporaryDirectory() as folder:
        with unpacking(path), ZipFile(path) as archive:
            archive.extractall(folder)
        try:
            unread = _read_files(Goals(file=Path(folder)), examples, project)
        except (ConfigError, InputError) as error:
            raise ConfigError(str(error).replace(folder, str(path))) from None
    return [name.replace(folder, str(path)) for name in unread]


def _not_understood(names: list[str]) -> str:
    return (
        f"These files were not understood, and are left out: {', '.join(names[:50])}"
        f"{f' and {len(names) - 50:,} more' * (len(names) > 50)}. Conation reads tables, "
        "Rasa's `nlu` and `flows`, semantic-router's `routes`, and a Dialogflow ES export in its default language."
    )


def _add_table(examples: Examples, table: Table, file_name: str) -> None:
    known, spelt = set(examples.written), examples.spellings
    for text, stated, answer, _ in _answered(table) if "answer" in table.columns else _rows(table):
        if (answer or stated.casefold() not in spelt) and not means_no_goal(stated, spelt):
            examples.add(Goal(name=stated, answer=answer or None))
        # A repeat from another file, such as an export, would pass for a well-predicted request in the fit.
        if (row := (text, spelt.get(stated.casefold()))) not in known:
            examples.written.append(row)
            examples.tables[row] = file_name


def _answered(table: Table) -> Iterator[Example]:
    """Each answer is a goal, named by its first question, unless a column says `goal` or `intent` outright."""
    if "goal" in table.columns and re.search("(?i)goal|intent", table.header[table.columns.index("goal")]):
        rows = [(row, row.text("goal"), row.text("answer")) for row in table]
        answers: dict[str, set[str]] = {}
        for _, goal, answer in rows:
            answers.setdefault(goal.casefold(), set()).update(filter(None, [answer]))
        if varied := [goal for goal, found in answers.items() if goal and len(found) > 1]:
            log.warning(
                "%s: the answers differ within %s, so they are not used.", table.path, ", ".join(varied)
            )
        for row, goal, answer in rows:
            answer = row.text(ANSWER) or answer * (len(answers[goal.casefold()]) == 1)
            yield row.required("text"), goal, answer, row.line
        return
    names: dict[str, str] = {}
    taken = set[str]()
    for row, question, answer in table.answers("text", "answer"):
        if answer not in names:
            name = " ".join(question.split())
            names[answer] = f"{name} ({row.text('goal') or row.line})" if name.casefold() in taken else name
            taken.add(name.casefold())
        yield question, names[answer], answer, row.line


def _add_intents(examples: Examples, project: formats.Project, finder: MoveFinder) -> None:
    """An intent that the config or another file names is always a goal."""
    spelt, moves, left_out = examples.spellings, [], []
    for name, intent in project.intents.items():
        goal = Goal(name=project.triggers.get(name, name), examples=intent.examples, answer=intent.answer)
        if goal.name.casefold() in spelt or means_no_goal(goal.name, spelt):
            examples.add(goal)
        elif not goal.examples or ("+" in name and project.intents.keys() >= set(name.split("+"))):
            left_out.append(name)
        elif kind := finder.kind(intent):
            examples.moves.setdefault(kind, []).extend(goal.examples)
            moves.append(f"{name} ({kind})")
        elif intent.opens:
            examples.add(goal)
        else:
            left_out.append(name)
    if moves:
        log.warning(
            "These intents are read as moves in the dialogue, and are not goals: %s. "
            "To keep one as a goal, name it under goals.items.",
            ", ".join(moves),
        )
    if left_out:
        log.warning(
            "These intents have no examples, or only join or follow up others, and are left out: %s.",
            ", ".join(left_out),
        )


def _labelled(path: Path | None) -> Iterator[Example]:
    for table in open_tables(path, required=["text", "goal"], optional=[ANSWER]) if path else ():
        yield from _rows(table)


def _rows(table: Table) -> Iterator[Example]:
    if "goal" not in table.columns:
        raise InputError(
            f"{table.path}: no column named 'goal' or 'answer' among {', '.join(map(repr, table.header[:12]))}. "
            "Start the table with a header such as text,goal or question,answer."
        )
    return ((row.required("text"), row.text("goal"), row.text(ANSWER), row.line) for row in table)
