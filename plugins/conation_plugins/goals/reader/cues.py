"""The message, the last reply and the state, as the numbers that the network reads."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from itertools import repeat
from typing import NamedTuple

import numpy as np

from conation.config import Goal
from conation.dialogue import Dialogue, GoalBelief, Task
from conation.embedding import Vectors
from conation.reading.words import has_question_mark
from conation_plugins.goals.classifier.evidence import NEAREST
from conation_plugins.goals.reader.lexicon import KINDS, PART
from conation_plugins.goals.reader.parsing import NOTHING, AgentReply, ParsedMessage, Parser, stems
from conation_plugins.goals.wording import Wording

SOURCES = (
    *("message", "task", "reply", "first_clause"),
    *("denied", "answered", "waiting", "next", "awaiting", "none", "other", "rival"),
)
"""What may point to a goal. The first WEIGHED are also given as logarithms, the last of them against the first."""
WEIGHED, FLOOR = 4, 1e-4
_NONE, _OTHER = GoalBelief(none=1.0), GoalBelief(other=1.0)
_OWN = [KINDS.index("opens"), KINDS.index("follow_ups")]
_NUMBER = re.compile(r"\d+")


class Cues(NamedTuple):
    turn: Vectors
    goals: list[str]
    by_goal: Vectors
    """(SOURCES and their logarithms, the goals and then "another goal" and "no goal")."""
    waiting: Mapping[str | None, Task]
    """The open tasks other than the current one, by their goals."""


class Context(NamedTuple):
    dialogue: Dialogue
    reply: AgentReply
    said_before: Sequence[str | None]
    """The task's request and the last message. Neither is there on a conversation's first turn."""


def gather_cues(
    message: ParsedMessage, context: Context, parser: Parser, wording: Wording, catalog: Mapping[str, Goal]
) -> Cues:
    dialogue, reply, said_before = context
    current, text, belief = dialogue.current, message.text, message.belief
    task = current or dialogue.active or Task("", NOTHING)
    waiting: dict[str | None, Task] = {}
    for one in (*dialogue.pending, *dialogue.set_aside):
        if one is not current and not one.closed:
            waiting.setdefault(_goal_of(one), one)
    upcoming = next(iter(waiting.values()), None)
    sources = (
        belief,
        task.belief,
        reply.belief,
        message.requested[0] if message.requested else belief,
        message.denied,
        _marked([task.goal] if task.answers and not task.deferred else []),
        _marked([*waiting]),
        _marked([*waiting][:1]),
        _marked([goal for goal, one in waiting.items() if one.awaits]),
        _NONE,
        _OTHER,
        NOTHING,
    )
    goals = list({name: None for source in sources for name in source.goals})
    table = np.array(
        [[*map(one.goals.get, goals, repeat(0.0)), one.other, one.none + one.knowledge] for one in sources],
        np.float32,
    )
    table[-1, :-1] = table[0, :-1] * (1 - table[1, :-1])
    agreement = table[:3].dot(table.T).ravel()

    words, own, asked = stems(text), catalog.get(task.goal or ""), catalog.get(belief.best[0] or "")
    # The same words about another order or parcel are another request.
    numbers = _NUMBER.findall(text)
    before = [stems(said) for said in said_before if said and all(number in said for number in numbers)]
    is_negated = wording.negation.search(text) is not None
    facts = [
        *reply.labels[:-1],
        # An offer of a person that is neither turned down nor passed over for another request or question.
        reply.labels[-1] * (not is_negated) * (message.labels[_OWN].sum() < 0.5),
        reply.has_question,
        reply.vector is not None,
        0 if reply.vector is None else reply.vector.dot(parser.centred(message.vector)),
        min(len(words & reply.words), 3),
        max([len(words & old) / (len(words | old) or 1) for old in before], default=0),
        math.log(min(len(words), 40) + 1),
        has_question_mark(text),
        bool(numbers),
        wording.refers_back.search(text) is not None,
        is_negated,
        wording.someone.search(text) is not None,
        belief.best[1],
        belief.knowledge,
        message.match.features[NEAREST, 0] if message.match else belief.best[1] / 2,
        parser.closeness(message, task.belief.best[0]),
        asked is not None and bool(asked.tool or asked.confirm or asked.stakes > 1),
        min([one.best[1] for one in message.requested[:2]]) if len(message.requested) > 1 else 0,
        message.denied is not NOTHING,
        any(said_before),
        dialogue.chat is not None,
        current is not None,
        current is not dialogue.active,
        task.answers == 1,
        math.log(min(task.answers, 8) + 1),
        min(task.failures, 2),
        task.picked is not None,
        task.goal is not None,
        task.deferred,
        task.awaits > 0,
        own is not None and bool(own.answer and not own.tool),
        bool(dialogue.pending),
        upcoming is not None,
        upcoming is not None and upcoming.awaits > 0 and task.answers == 1,
        _shared_bits(reply.sketch, upcoming.awaits) if upcoming else 0,
    ]
    chances = np.concatenate((message.labels[: PART.stop], agreement))
    turn = np.concatenate((chances, np.log(chances + 10 * FLOOR), np.array(facts, np.float32)))
    logs = np.log(np.maximum(table[:WEIGHED], FLOOR))
    logs[-1] -= logs[0]
    return Cues(turn, goals, np.concatenate((table, logs)), waiting)


def _goal_of(task: Task) -> str | None:
    goal, chance = task.belief.best
    return goal if chance > task.belief.knowledge + task.belief.none else None


def _marked(goals: Sequence[str | None]) -> GoalBelief:
    return GoalBelief({goal: 1.0 for goal in goals if goal}, none=None in goals) if goals else NOTHING


def _shared_bits(one: int, other: int) -> float:
    return (one & other).bit_count() / (min(one.bit_count(), other.bit_count()) or 1)
