"""The model's second layer, which is the same for every agent, language and embedder."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from conation.embedding import Vectors
from conation_plugins.goals.reader.cues import SOURCES, Context, Cues
from conation_plugins.goals.weights import shipped

ACTS = (
    *("opens", "several", "vague", "mentions", "continues", "corrects", "fails", "refuses", "stops_asking"),
    *("returns", "abandons", "person", "emergency", "repeat", "small_talk"),
)
CASES = ("first", "reopens", "switches", "several", "vague", "unnamed", "stays", "refuses", "returns")
"""Each has its own belief about the goal."""
_IN_TASK = [ACTS.index(act) for act in ("continues", "corrects", "fails", "refuses")]
_WAITING = SOURCES.index("waiting")


@dataclass(frozen=True)
class Network:
    """One hidden layer. Its outputs are the logits of the ACTS, then each case's weights on a goal's cues."""

    inward: Vectors
    """(cues, hidden units and then outputs): the cues reach the outputs directly too."""
    bias: Vectors
    outward: Vectors

    @classmethod
    def load(cls) -> Network:
        return cls(shipped("inward"), shipped("bias"), shipped("outward"))

    def __call__(self, cues: Cues, *, has_task: bool) -> tuple[Vectors, Vectors]:
        """The chance of each act, and (CASES, goals): that of each goal in each case."""
        sums, hidden = cues.turn.dot(self.inward) + self.bias, len(self.outward)
        outputs = np.tanh(sums[:hidden]).dot(self.outward) + sums[hidden:]
        acts, goals = outputs[: len(ACTS)], outputs[len(ACTS) :].reshape(len(CASES), -1).dot(cues.by_goal)
        acts[barred(cues, has_task=has_task)] = -1e4
        goals[-1] += 1e3 * cues.by_goal[_WAITING]
        return _softmax(acts), _softmax(goals)


def cases(context: Context) -> tuple[str, str]:
    """That of a new request, and that of a message which keeps to the task."""
    task, last = context.dialogue.current, context.dialogue.active
    # Who goes on after a hand-off may have been misheard, and an agent that still asks has not closed the task.
    may_go_on = last and (not last.answers or context.reply.sketch)
    opening = "switches" if task else "reopens" if may_go_on else "first"
    return opening, "stays" if task and task.answers and not task.deferred else "unnamed"


def barred(cues: Cues, *, has_task: bool) -> list[int]:
    """The acts that the state leaves no room for."""
    return [*(() if has_task else _IN_TASK), *(() if cues.waiting else [ACTS.index("returns")])]


def _softmax(logits: Vectors) -> Vectors:
    odds: Vectors = np.exp(logits - np.maximum.reduce(logits, axis=-1, keepdims=True))
    odds /= np.add.reduce(odds, axis=-1, keepdims=True)
    return odds
