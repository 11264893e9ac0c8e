"""What users may want from the agent."""

from __future__ import annotations

import re
from typing import Annotated

from pydantic import Field

from conation.config.base import ExistingPath, Settings, named_by

_NAME_BREAK = re.compile(r"[_./-]+|(?<=[a-z])(?=[A-Z])")


class Goal(Settings):
    """One thing that the agent can do for a user."""

    name: str = Field(min_length=1)
    title: str | None = None
    """How a question names this goal. Without it, the description if that is short, or else the name."""
    description: str = ""
    examples: list[str] = []
    answer: str | None = None
    """The reply, when no model writes one."""
    tool: str | None = None
    """The tool that serves this goal."""
    stakes: float = Field(default=1.0, gt=0, le=1e6)
    """Multiplies the cost of answering this goal when it was not what the user wanted."""

    @property
    def spoken_name(self) -> str:
        """`card_arrival` and `CardArrival` as "card arrival"."""
        return " ".join(_NAME_BREAK.split(self.name)).strip().lower() or self.name

    @property
    def label(self) -> str:
        short = self.description.rstrip(". ") if len(self.description) <= 60 else ""
        return self.title or short or self.spoken_name


class BankQuestion(Settings):
    """A question of the owner's, put when it is expected to cost less than a menu."""

    text: str = Field(min_length=1)
    goals: list[str] = []
    """For a yes-or-no question: the goals under which the reply is yes. Left out, they are judged by meaning."""
    replies: dict[str, list[str]] = Field(default={}, max_length=10)
    """For any other question: each reply, and the goals under which it is given."""


class SmallTalk(Settings):
    """What is said to small talk when no model writes the reply."""

    greeting: str = "Hello! How can I help?"
    thanks: str = "You're welcome!"
    farewell: str = "Goodbye!"
    assent: str = "Is there anything else I can help with?"
    stop: str = "All right, let's leave that."


class Goals(Settings):
    """Where the goals come from."""

    file: ExistingPath | None = None
    """Examples: a table of `text,goal`, Rasa NLU YAML, or a semantic-router file."""
    calibration: ExistingPath | None = None
    """Further requests, `text,goal`, in which an empty goal is out of scope."""
    items: list[Goal] = []
    questions: list[Annotated[BankQuestion, named_by("text", BankQuestion)]] = Field(
        default=[], max_length=1000
    )
    open_question: str | None = None
    """Such as "Could you tell me more?". Without it, no open question is asked."""
    small_talk: SmallTalk = SmallTalk()
