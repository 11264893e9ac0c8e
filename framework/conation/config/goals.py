"""What users may want from the agent."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, TypeAdapter, ValidationInfo, WrapValidator

from conation.config.base import ExistingPath, Settings, named_by

_NAME_BREAK = re.compile(r"[_./-]+|(?<=[a-z])(?=[A-Z])")
_SUFFIXES = (".csv", ".tsv", ".xlsx", ".yaml", ".yml", ".json", ".md", ".zip")
_PATH, _PATHS = TypeAdapter(ExistingPath), TypeAdapter(list[ExistingPath])


class Goal(Settings):
    """One thing that the agent can do for a user."""

    name: str = Field(min_length=1)
    """The name by which decisions, tests and tables of examples refer to it."""
    title: str | None = None
    """How a question names this goal. Without it, the description if that is short, or else the name."""
    description: str = ""
    """What it is. A description alone works, with more questions and more mistakes."""
    examples: list[str] = []
    """Requests for it, in the words of users."""
    answer: str | None = None
    """The reply when no model writes one. A model is told to base its reply on it."""
    tool: str | list[str] | None = None
    """The tool that serves this goal, or a list of them."""
    stakes: float = Field(default=1.0, gt=0, le=1e6)
    """It multiplies the cost of answering this goal wrongly, so that a confirmation comes sooner."""
    confirm: bool = False
    """Whether it needs a yes: to each call of its tools or, with `defer` off or no tool, before it is answered."""
    formerly: list[str] = []
    """Its earlier names, whose lessons, procedures and open tasks it keeps."""

    @property
    def tools(self) -> list[str]:
        return [self.tool] if isinstance(self.tool, str) else self.tool or []

    @property
    def spoken_name(self) -> str:
        """`card_arrival` and `CardArrival` as "card arrival"."""
        return " ".join(_NAME_BREAK.split(self.name)).strip().lower() or self.name

    @property
    def label(self) -> str:
        short = self.description.rstrip(". ") if len(self.description) <= 60 else ""
        return self.title or short or self.spoken_name


def renamed(goals: Mapping[str, Goal]) -> dict[str, str]:
    """Each goal's present name, by its former ones."""
    return {old: goal.name for goal in goals.values() for old in goal.formerly if old not in goals}


class BankQuestion(Settings):
    """A question of the owner's, put when it is expected to cost less than a menu."""

    text: str = Field(min_length=1)
    """The question's words."""
    goals: list[str] = []
    """For a yes-or-no question: the goals under which the reply is yes. Left out, they are judged by meaning."""
    replies: dict[str, list[str]] = Field(default={}, max_length=10)
    """For any other question: each reply, and the goals under which it is given."""


class SmallTalk(Settings):
    """What is said to small talk when no model writes the reply."""

    greeting: str = "Hello! How can I help?"
    """The user says hello."""
    thanks: str = "You're welcome!"
    """The user says thank you."""
    farewell: str = "Goodbye!"
    """The user says goodbye."""
    assent: str = "Is there anything else I can help with?"
    """The user says something like "OK"."""
    stop: str = "All right, let's leave that."
    """The user abandons the task."""
    waiting: str = "Take your time."
    """The user asks for a moment."""
    identity: str = "I'm an automated assistant. You can ask me for a person at any time."
    """The user asks whether this is a bot."""
    abilities: str = "I can help with things like these: {goals}."
    """The user asks what the agent can do. `{goals}` stands for the titles of its first five goals."""
    opening: str = "Of course. What can I help you with?"
    """The user says something like "I have a question"."""


def _existing(value: Any, _: Any, info: ValidationInfo) -> Any:
    """As a union, a missing file would also be reported as not being a list."""
    adapter = _PATHS if isinstance(value, list | tuple) else _PATH
    return adapter.validate_python(value, context=info.context)


class Goals(Settings):
    """Where the goals come from."""

    file: Annotated[Path | list[Path], WrapValidator(_existing)] | None = None
    """Examples: a table of `text,goal`; a Rasa, Dialogflow or semantic-router file; a folder; or a list."""
    calibration: ExistingPath | None = None
    """Further requests, `text,goal`, in which an empty goal is out of scope."""
    items: list[Goal] = []
    """Goals stated here. An item adds to the file's goal of the same name."""
    questions: list[Annotated[BankQuestion, named_by("text", BankQuestion)]] = Field(
        default=[], max_length=1000
    )
    """Questions of your own, which compete with menus."""
    open_question: str | None = None
    """Such as "Could you tell me more?". Without it, no open question is asked."""
    small_talk: SmallTalk = SmallTalk()
    """What is said to small talk when no model writes the reply."""

    @property
    def sources(self) -> list[Path]:
        """The files and folders that `file` names."""
        return [self.file] if isinstance(self.file, Path) else list(self.file or ())

    @property
    def files(self) -> list[Path]:
        """The files that `file` names, and those in its folders that may hold goals."""
        sources = self.sources
        return [path for path in self.listing if path in sources or path.suffix.lower() in _SUFFIXES]

    @property
    def listing(self) -> list[Path]:
        """The same, with the files of other kinds."""
        found = (
            path
            for source in self.sources
            for path in (_files_in(source) if source.is_dir() else [source])
            if path == source or path != self.calibration
        )
        return list(dict.fromkeys(found))


def _files_in(folder: Path) -> Iterator[Path]:
    """Of a Rasa project only the domain and the training data count, and not its tests or results."""
    inside = sorted(folder.iterdir())
    if (folder / "data").is_dir() and any(path.stem in ("domain", "config") for path in inside):
        inside = [path for path in inside if path.stem in ("data", "domain")]
    for path in inside:
        if path.name.startswith((".", "~$")):
            continue
        if path.is_dir() and not path.is_symlink():
            yield from _files_in(path)
        elif path.is_file():
            yield path
