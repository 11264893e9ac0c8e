"""Whether a message keeps to the task under way: a softmax over cues, with one set of weights for all agents."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from typing import NamedTuple

from conation.dialogue import Task
from conation_plugins.goals.messages import SMALL_TALK, Said
from conation_plugins.goals.weights import WEIGHTS

_DIGIT = re.compile(r"\d")
OUTCOMES = ("switches", "leaves", "chats")
"""Against keeping to the task: another goal, a request that fits no goal, and small talk."""
DECISIVE, SWITCH_ODDS, LEAVE_ODDS = 1.5, 1.0, 0.5


class LastReply(NamedTuple):
    """What the agent's last reply did, as chances. All are zero if it is not known."""

    asks: float = 0.0
    asks_why: float = 0.0
    informs: float = 0.0
    closes: float = 0.0
    words: frozenset[str] = frozenset()
    question: str = ""
    """Its last sentence."""


def _log(chance: float) -> float:
    return math.log(chance + 0.003) / 3


def cues(said: Said, reply: LastReply, task: Task, words: frozenset[str]) -> dict[str, float]:
    kinds, belief = said.kinds, said.belief
    own = sum([chance * belief.goals.get(goal, 0.0) for goal, chance in task.belief.goals.items()])
    rivals = (chance for goal, chance in belief.goals.items() if goal != task.belief.best[0])
    rival, asks, opens = next(rivals, 0.0), reply.asks + reply.asks_why, kinds["opens"] + kinds["vague"]
    return {
        "constant": 1.0,
        "opens": _log(opens),
        "unrelated": _log(kinds["unrelated"]),
        "plainly_unrelated": kinds["unrelated"],
        "detail": _log(kinds["details"] + kinds["corrects"]),
        "confirms": _log(kinds["confirms"]),
        "follows_up": _log(kinds["follow_ups"]),
        "repairs": _log(kinds["fails"] + kinds["refuses"] + kinds["abandons"]),
        "small_talk": _log(said.chance(SMALL_TALK)),
        "own_goal": _log(own),
        "rival_goal": _log(rival),
        "no_goal": _log(belief.none + belief.knowledge),
        "rival_when_asked": rival * asks,
        "was_asked": asks,
        "was_informed": reply.informs,
        "was_closed": reply.closes,
        "length": math.log(min(len(words), 20) + 1) - 2,
        "echo": min(len(words & reply.words), 3) / 2,
        "number": float(_DIGIT.search(said.text) is not None),
    }


def switch(found: Mapping[str, float], switches: float, leaves: float) -> list[float]:
    """The chance of keeping to the task, and that of each of the OUTCOMES, given log odds to start from."""
    chats = 0.0
    for cue, (to_switch, to_leave, to_chat) in WEIGHTS.switch.items():
        value = found[cue]
        switches, leaves, chats = (
            switches + value * to_switch,
            leaves + value * to_leave,
            chats + value * to_chat,
        )
    weights = [1.0, math.exp(DECISIVE * switches), math.exp(DECISIVE * leaves), math.exp(chats)]
    weights[1:3] = weights[1] * SWITCH_ODDS, weights[2] * LEAVE_ODDS
    total = sum(weights)
    return [weight / total for weight in weights]
