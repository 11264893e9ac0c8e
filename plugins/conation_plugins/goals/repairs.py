"""Whether a message refuses the last answer, or says that it did not work."""

from __future__ import annotations

from conation.dialogue import Task
from conation.plugin import Turn
from conation_plugins.goals.messages import Said, plainly
from conation_plugins.goals.switching import LastReply, content

SAME_REQUEST = 0.6
"""The share of an earlier message's words from which a message repeats it."""


def repairs(turn: Turn, task: Task, said: Said, reply: LastReply, switches: float) -> tuple[float, float]:
    """The chances of each. Both are rarer after a question, and one failure makes another likelier."""
    asks = reply.awaits
    # The goal can hardly be refused once the user has gone along with it.
    refuses = _decided(plainly(said.kinds["refuses"], (1 - 0.7 * asks) * (1 if task.answers == 1 else 0.15)))
    prior = (2.5 - 2.2 * asks) * (1 + 3 * min(task.failures, 1))
    fails = plainly(said.kinds["fails"], prior) * (1 - switches / 2)
    asks_again = reply.ending and said.belief.goals.get(task.goal or "", 0.0) > 0.5
    if asks_again and (fails * task.failures > 0.1 or _repeats(turn, said.text, asks)):
        fails = 1.0
    return refuses, _decided(fails) * (1 - refuses)


def _repeats(turn: Turn, text: str, asks: float) -> bool:
    """Whether a message says again what was said. After a question, one new word may be its answer."""
    earlier, words = turn.observation.earlier, content(text)
    before = [
        content(said)
        for said in (turn.request, earlier and earlier.message)
        if said and _numbers(text) <= _numbers(said)
    ]
    return any(
        len(words & old) >= SAME_REQUEST * len(old) > 0 and len(words - old) <= (asks < 0.5) for old in before
    )


def _numbers(text: str) -> set[str]:
    """The same words about another order or parcel are another request."""
    return {word for word in text.casefold().split() if any(map(str.isdigit, word))}


def _decided(chance: float) -> float:
    """A faint sign of a rare move is dropped: the user will say it again, which costs less than asking them."""
    return plainly(chance) if chance > 0.3 else 0.0
