"""What the conversation state holds of the dialogue: ids and numbers, never text."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from conation.dialogue.belief import GoalBelief

HOPELESS_ODDS, FAILURE_RATIO = 1 / 16, 4
"""The odds that an answer cannot help, and how much each failure multiplies them: 20% after one, 50% after two."""


def futility(failures: float) -> float:
    """The chance that one more answer would not work, after so many that did not."""
    odds: float = HOPELESS_ODDS * FAILURE_RATIO ** min(failures, 20)
    return odds / (1 + odds) * min(max(failures, 0.0), 1.0)


@dataclass(frozen=True, slots=True)
class Reading:
    """What one message does, as probabilities. All but `mentions` are exclusive and sum to one."""

    opens: float = 0.0
    """It makes a new request."""
    continues: float = 0.0
    """It gives a detail, confirms or follows up."""
    picks: float = 0.0
    """It answers Conation's own question."""
    corrects: float = 0.0
    refuses: float = 0.0
    """It says that the goal which was answered is not the one meant."""
    fails: float = 0.0
    """It says that the answer did not work, or repeats the request."""
    abandons: float = 0.0
    returns: float = 0.0
    """It goes back to a task that was set aside, or on to one that is pending."""
    person: float = 0.0
    """It asks for a person."""
    small_talk: float = 0.0
    mentions: float = 0.0
    """It speaks of a goal without asking for it: it denies it, complains of it or asks about it."""
    emergency: float = 0.0
    """It tells of a danger to somebody's life or safety."""

    @property
    def stays(self) -> float:
        """The chance that the message belongs to the task under way."""
        return self.continues + self.picks + self.corrects + self.refuses + self.fails


@dataclass(frozen=True, slots=True)
class Task:
    """One thing that the user wants, from its request until it is closed."""

    id: str
    """Of the decision on the message that requested it."""
    belief: GoalBelief
    goal: str | None = None
    """The goal that was last answered. None before an answer, and for a question of knowledge."""
    answers: int = 0
    failures: float = 0.0
    """Answers that did not work. They fade as the task moves on."""
    asked: tuple[tuple[str, ...], ...] = ()
    """The questions since the last answer: the options of each, or its id."""
    picked: str | None = None
    """The goal that the user chose or confirmed."""
    doubt: Mapping[str, float] = field(default_factory=dict)
    """The leading goals' chances before that pick, by which the same doubt is known again."""
    awaits: int = 0
    """If it was set aside while the agent was asking for something, a sketch of that question's words."""
    doubted_in: str | None = None
    """After an answer, the decision that asked whether a later message still belonged to it."""
    shares_message: bool = False
    """Whether its message requested other things too."""
    closed: bool = False
    deferred: bool = False
    """Whether its last answer was left to the model, with no goal named."""

    @property
    def futility(self) -> float:
        """The chance that answering it once more would not work."""
        return futility(self.failures)


@dataclass(frozen=True, slots=True)
class OpenQuestion:
    """The question of Conation's own that the user has yet to answer."""

    decision: str
    choices: list[str]
    """What `choose` accepts, besides None."""
    arguments: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Dialogue:
    """A conversation's tasks. Only `update` changes it."""

    active: Task | None = None
    """What the latest request or follow-up was about. It may have been closed since."""
    set_aside: tuple[Task, ...] = ()
    """Earlier tasks, the latest first."""
    pending: tuple[Task, ...] = ()
    """Requested and not yet begun, in order."""
    question: OpenQuestion | None = None
    reading: Reading | None = None
    """Of the latest message or pick."""
    chat: str | None = None
    """The kind of small talk that the latest message was. A courtesy may still be a turn of the active task."""
    facts: Mapping[str, str] = field(default_factory=dict)
    """The replies to the owner's questions that are known, by the question's id."""
    no_questions: bool = False
    """Whether the user has asked not to be questioned."""
    held: str | None = None
    """While the conversation is held for a person, the reason for the hand-off."""

    @property
    def current(self) -> Task | None:
        """The task that a message would continue: the active one or, if that is closed, the one it interrupted."""
        if self.active is None or not self.active.closed:
            return self.active
        return self.set_aside[0] if self.set_aside and not self.set_aside[0].closed else None

    @property
    def task(self) -> Task | None:
        """The task that this turn is about. None for small talk."""
        if not self.chat:
            return self.active
        reading = self.reading or Reading()
        return None if reading.continues <= reading.small_talk + reading.abandons else self.active
