"""Whether a message goes back to a task that was set aside, or on to one that is pending."""

from __future__ import annotations

import zlib
from collections.abc import Mapping

from conation.config import Goal
from conation.dialogue import Dialogue, Task
from conation_plugins.goals.messages import Said
from conation_plugins.goals.switching import LastReply, content

SKETCH_BITS = 48
SAME_QUESTION = 0.7
"""The share of its words from which the agent has put a question again."""


def sketch(question: str) -> int:
    """A question's words as bits, since the state holds no text."""
    return sum({1 << zlib.crc32(word.encode()) % SKETCH_BITS for word in content(question)})


def waiting(dialogue: Dialogue) -> list[Task]:
    """The open tasks other than the current one, the next in line first."""
    current, tasks = dialogue.current, (*dialogue.pending, *dialogue.set_aside)
    return [task for task in tasks if task is not current and not task.closed]


def asked_for(dialogue: Dialogue, said: Said) -> Task | None:
    """The task that a message says to return to: the one that it names, or else the next in line."""
    chances = said.belief.goals
    task = max(
        waiting(dialogue), key=lambda one: max(0.2, chances.get(one.belief.best[0] or "", 0)), default=None
    )
    if task is None:
        return None
    is_due = task in dialogue.pending or said.belief.best[0] == task.belief.best[0]
    return task if said.move("returns", 2.0 if is_due else 0.7 if task.awaits else 0.2) > 0.5 else None


def led_to(dialogue: Dialogue, said: Said, reply: LastReply, goals: Mapping[str, Goal]) -> Task | None:
    """The waiting task that a message continues, because the agent's reply has moved on to it."""
    current, asks = dialogue.current, reply.awaits > 0.5
    if current is None:
        return None
    if dialogue.pending:
        upcoming, words = dialogue.pending[0], content(reply.ending)
        if _named(upcoming, words, goals) > _named(current, words, goals) and said.kinds["abandons"] < 0.3:
            return upcoming
        if not asks and said.chance(("assent", "confirms", "thanks")) > 0.5:
            return upcoming
    earlier = next((task for task in dialogue.set_aside[:2] if task is not current and not task.closed), None)
    if earlier is None or not earlier.awaits or current.answers > 2:
        return None
    again = sketch(reply.ending) if asks else 0
    shared = (again & earlier.awaits).bit_count()
    if shared >= max(
        SAME_QUESTION * min(again.bit_count(), earlier.awaits.bit_count()), 1 + (again != earlier.awaits)
    ):
        return earlier
    # A detail that nothing has just asked for answers the question that was left open.
    detail = said.chance(("details", "returns"))
    is_detail = detail + min(detail, said.chance(("confirms", "corrects"))) > (0.5 if current.goal else 0.3)
    return earlier if is_detail and reply.awaits < 0.7 and current.answers == 1 else None


def _named(task: Task, words: frozenset[str], goals: Mapping[str, Goal]) -> float:
    """The share of a task's name that is among some words."""
    goal = goals.get(task.belief.best[0] or "")
    name = content(goal.label) if goal else frozenset()
    return len(name & words) / len(name) if name else 0.0
